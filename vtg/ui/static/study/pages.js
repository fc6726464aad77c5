// The screens without a video. Each returns { body, actions }; `createSubmitButton(text, getResponse)` submits the step.

import { el } from "../player/dom.js";
import { TASKS } from "./tasks.js";

const renderSheet = (title, ...children) => el("article.sheet", {}, el("h2", {}, title), children);

/** `html` is the researcher's Markdown, which the server rendered with any raw HTML escaped. */
function renderMarkdown(html) {
  const text = Object.assign(el(".statement", { dir: "auto" }), { innerHTML: html });
  for (const link of text.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  return text;
}

const renderWithdrawalNote = (participant) =>
  el("p.aside", {}, "To have your answers deleted later, give the researcher your participant id: ", el("b.participant", {}, participant));

export const PAGES = {
  consent: ({ html }, { createSubmitButton, decline }) => ({
    body: renderSheet("Before you begin", renderMarkdown(html)),
    actions: [el("button.quiet", { onclick: decline }, "I do not agree"), createSubmitButton("I agree to take part")],
  }),

  instructions({ html, parts, participant }, { createSubmitButton }) {
    const renderTask = ([task, count]) => {
      const { name, summary } = TASKS[task];
      return el("li", {}, el("b", {}, name), el("small", {}, `${count} question${count > 1 ? "s" : ""}`), el("span", {}, summary));
    };
    const note = el("p.aside", {}, "A practice question comes first. If you leave, the same link brings you back to your place.");
    const list = el("ol.tasks", {}, Object.entries(parts).map(renderTask));
    return { body: renderSheet("What you will do", renderMarkdown(html), list, note, renderWithdrawalNote(participant)), actions: createSubmitButton("Start") };
  },

  comment({ max_length }, { createSubmitButton, draft }) {
    const textarea = el("textarea", { rows: 5, maxlength: max_length, dir: "auto" }, draft.text);
    const label = el("label", {}, "Was anything unclear, or did anything go wrong? You can leave this empty.", textarea);
    return { body: renderSheet("That was the last question", label), actions: createSubmitButton("Finish", () => ({ text: textarea.value })) };
  },

  done({ preview, code, url, participant }) {
    if (preview) return { body: renderSheet("End of the preview", el("p", {}, "Nothing was saved. Participants get their completion code here.")) };
    const saved = el("p", {}, "Your answers are saved. Your completion code is");
    return {
      body: renderSheet("Thank you", saved, el("output.code", {}, code), renderWithdrawalNote(participant)),
      actions: url && el("a.primary", { href: url, target: "_blank", rel: "noopener" }, "Submit the code"),
    };
  },

  paused: (_, { retry }) => ({
    body: renderSheet("This study is being updated", el("p", {}, "Please try again in a few minutes.")),
    actions: el("button.primary", { onclick: retry }, "Try again"),
  }),

  full: () => ({ body: renderSheet("This study is full", el("p", {}, "Thank you for your interest. Nothing about you was stored.")) }),
};

export const renderDeclinedPage = (goBack) => ({
  body: renderSheet("No problem", el("p", {}, "Nothing about you was stored, and you can close this page. On Prolific, please return the study.")),
  actions: el("button.quiet", { onclick: goBack }, "Go back"),
});
