// The text shown for each task and visual aid.

export const AID_HELP = {
  overlay: "With some answers, each word lights up when the system sees it.",
  maps: "With some, an outline in the picture shows where.",
};

export const TASKS = {
  mark: {
    name: "Mark the moment",
    summary: "Find where the sentence happens, and mark it on the timeline.",
    question: "When does this happen?",
    help: "Drag along the timeline from where it starts to where it ends. Drag again to change it.",
  },
  rate: {
    name: "Rate an answer",
    summary: "See a system's answer, and say how good it is.",
    question: "How good is the answer for this sentence?",
    help: "The answer is a part of the video, drawn as a bar under the frames, or else “not in the video”.",
  },
  compare: {
    name: "Compare two answers",
    summary: "See two answers side by side, and choose the better one.",
    question: "Which answer is better for this sentence?",
    help: "Play both answers. Choose “Tie” if both are equally right, and “Neither” if both are wrong.",
  },
};
