import { el, setChildren } from "../player/dom.js";
import { recordWebcam } from "./webcam.js";

const SUBTITLE_SUFFIX = /\.(srt|vtt)$/i;

/** Bind the file picker, drops anywhere on the page, the webcam and the examples. */
export function bindVideoInputs(page) {
  const { $, root, config } = page;
  $(".limits").textContent = config.limits;

  const input = $("input[type=file]");
  const createFilePicker = (accept) => () => Object.assign(input, { accept }).click();
  $(".choose").onclick = createFilePicker("");
  $(".subtitles").onclick = createFilePicker(".srt,.vtt");

  async function openFiles(files) {
    const [file, second] = files.filter(({ name }) => !SUBTITLE_SUFFIX.test(name));
    const subtitles = files.find(({ name }) => SUBTITLE_SUFFIX.test(name));
    if (file) await page.openVideo({ file }, second && `One video at a time: only ${file.name} is opened.`);
    if (subtitles && (!file || page.file === file)) page.addSubtitles(subtitles);
  }

  input.onchange = () => {
    openFiles([...input.files]);
    input.value = ""; // or choosing the same file again would go unnoticed
  };

  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  root.addEventListener("dragstart", (event) => event.target.matches?.("img") && event.preventDefault()); // it would arrive as a file
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    root.classList.add("dropping");
  });
  addEventListener("dragleave", (event) => event.relatedTarget || root.classList.remove("dropping"));
  addEventListener("drop", (event) => {
    root.classList.remove("dropping");
    if (!hasFiles(event)) return;
    event.preventDefault();
    const { files, items } = event.dataTransfer;
    if (items[0].webkitGetAsEntry()?.isDirectory) page.showMessages({ problem: `${files[0].name} is a directory. Drop one of its videos.` });
    else openFiles([...files]);
  });

  $(".record").onclick = async () => {
    page.clearMessages();
    page.recording = new AbortController();
    const file = await recordWebcam($(".welcome"), page.recording.signal).catch((error) => page.showMessages({ problem: error.message }));
    if (file) page.openVideo({ file });
  };

  const createCard = ({ title, queries: [query], poster }, example) =>
    el(
      "button.example",
      { onclick: () => page.openVideo({ example }) },
      el("img", { src: poster, alt: "" }),
      el(".caption", {}, el("small", {}, "Try an example"), el("b", { dir: "auto" }, query ? `“${query}”` : title)),
    );
  setChildren($(".examples"), config.examples.map(createCard));
}
