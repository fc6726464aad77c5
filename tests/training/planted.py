"""A small data set whose features are sentence vectors in noise, so that its moments are known."""

import json

import numpy as np

SENTENCES = [
    f"a {subject} {action}"
    for subject in ("dog", "woman", "robot")
    for action in ("eats pizza", "climbs a tree", "swims in the sea", "plays the piano")
]


def write_planted_data(directory, grounder, videos=16, disguised=False):
    """Write `directory`/features and return a label for each of each video's three moments.

    If `disguised`, the features are orthogonal to every sentence, so that only training can find a moment.
    """
    random, embeddings = np.random.default_rng(0), grounder.backbone.text(SENTENCES).numpy()
    vectors = embeddings - embeddings.mean(0)
    if disguised:
        vectors = vectors[:, random.permutation(vectors.shape[1])]
        vectors -= vectors @ np.linalg.pinv(embeddings) @ embeddings
    common, labels = random.normal(0, 0.05, vectors.shape[1]), []
    (directory / "features").mkdir()
    for index in range(videos):
        sentence_indices, lengths = random.choice(len(SENTENCES), 3, replace=False), random.integers(4, 9, 3)
        features = (
            vectors[sentence_indices].repeat(lengths, 0) + common + random.normal(0, 0.01, (lengths.sum(), len(common)))
        )
        np.save(directory / "features" / f"v{index}.npy", features)
        for sentence, end, length in zip(sentence_indices, lengths.cumsum().tolist(), lengths.tolist(), strict=True):
            window = {"relevant_windows": [[end - length, end]], "duration": int(lengths.sum())}
            labels.append({"qid": len(labels), "vid": f"v{index}", "query": SENTENCES[sentence], **window})
    return labels


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
