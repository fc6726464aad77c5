// What Gradio's client lacks: retries after a lost connection, and upload progress.

import { resolveUrl } from "../player/dom.js";

const RETRY_MILLISECONDS = 1000;
const UPLOAD_ATTEMPTS = 3;
const RETRIED_ROUTES = /\/gradio_api\/(run|queue\/join|component_server|app_id)/;
const PROXY_FAILURES = [502, 503, 504];

/** After one failed call Gradio drops all events and reloads the page. All of ours are idempotent, so retry. */
export function retryFailedCalls(onoffline) {
  const { fetch } = window;
  const failingCalls = new Set();
  window.fetch = async (url, options) => {
    if (!RETRIED_ROUTES.test(url) || !String(url).includes(new URL(resolveUrl("gradio_api/")).pathname)) return fetch(url, options);
    for (const call = {}; ; await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS))) {
      const response = await fetch(url, options).catch(() => {});
      const isComplete = response && !PROXY_FAILURES.includes(response.status) && (await response.clone().blob().catch(() => {}));
      failingCalls[isComplete ? "delete" : "add"](call);
      onoffline(failingCalls.size > 0);
      if (isComplete) return response;
    }
  };
}

/** Upload `file` and return its id on the server. */
export async function uploadFile(file, onprogress, signal) {
  for (let attempt = 0; attempt < UPLOAD_ATTEMPTS && !signal.aborted; attempt++) {
    const request = new XMLHttpRequest();
    const form = new FormData();
    form.append("files", file);
    request.upload.onprogress = ({ loaded, total }) => onprogress(loaded / total);
    signal.addEventListener("abort", () => request.abort());
    request.open("POST", resolveUrl("gradio_api/upload"));
    request.send(form);
    await new Promise((resolve) => (request.onloadend = resolve));
    if (request.status === 200) return JSON.parse(request.response)[0];
    if (request.getResponseHeader("content-type")?.startsWith("text/plain")) throw new Error(request.responseText);
    await fetch(resolveUrl("gradio_api/app_id")); // returns when the server can be reached
  }
  throw new Error(`${file.name} could not be sent. Check that it opens on your device, and try again.`);
}
