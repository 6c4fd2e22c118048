// What each control does.
import { answerCase, explainCase, refreshModel, showFrame, withdrawAnswer } from "./answering.js";
import { clearVariables } from "./clinical.js";
import { $, say } from "./dom.js";
import { showView, takeFiles, takeImage, takeMask } from "./files.js";
import { Marking } from "./marking.js";
import { saveData, savePage } from "./saving.js";
import { layersShown, render, state, wantsThisFrame } from "./state.js";
import { cancel, isRunning, work } from "./work.js";

const POLL_MS = 5000;

function mark(marks) {
  state.unlabelledMask = null;
  state.view.mark(marks);
  answerCase();
}

function undo() {
  const { view } = state;
  if (!view?.earlier.length) return;
  view.marks = view.earlier.pop();
  showView(view);
  answerCase();
}

function stepTo(frame) {
  const { view } = state;
  if (!Number.isInteger(frame)) return;
  frame = Math.min(Math.max(frame, 0), view.picture.frames - 1);
  // An answer that is on its way would jump to its own frame.
  if (isRunning("answer")) withdrawAnswer();
  Object.assign(view, { frame, stepped: true });
  showFrame(view);
}

const marking = new Marking(() => state.view, (marks) => mark({ ...marks, frame: state.view.picture.frame }));
$("canvas").addEventListener("drawn", () => marking.redraw());
document.addEventListener("model", () => marking.offer(state.model));

// Files. An input is emptied, so that the same file can be chosen again.
$("choose-image").onclick = () => $("image").click();
$("choose-mask").onclick = () => $("mask").click();
$("image").onchange = ({ target }) => {
  const files = [...target.files];
  target.value = "";
  if (files.length) files.length === 1 ? takeImage(files[0]) : takeFiles(files);
};
$("mask").onchange = ({ target }) => {
  if (target.files.length) takeMask(target.files[0]);
  target.value = "";
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  if (event.dataTransfer.files.length) takeFiles([...event.dataTransfer.files]);
};
$("mask-label").onchange = ({ target }) => takeMask(state.unlabelledMask ?? state.view.marks.mask, target.value.trim());
$("remove-mask").onclick = () => mark(state.unlabelledMask ? state.view.marks : {});

// Views.
$("another").onclick = () => {
  showView(null);
  render();
  $("choose-image").focus();
};
$("views").onclick = ({ target: { dataset } }) => {
  if (dataset.show) {
    showView(state.views[dataset.show]);
    showFrame(state.view);
  } else if (dataset.remove) {
    cancel("files");
    state.views.splice(dataset.remove, 1);
    if (!state.views.length) clearVariables();
    showView(state.views.at(-1) ?? null);
    answerCase();
  }
};

// Values. An answer is withdrawn at the first key, and asked for again when the field is left.
$("view").oninput = ({ target }) => (state.view.name = target.value.trim());
$("spacing").oninput = ({ target }) => (state.view.spacing = target.value.trim());
for (const id of ["clinical", "view", "spacing"]) {
  $(id).addEventListener("input", withdrawAnswer);
  $(id).addEventListener("change", answerCase);
}
$("phase").onchange = ({ target }) => {
  state.view.phase = Number(target.value);
  showFrame(state.view);
  answerCase();
};

// Frames and marks.
$("slider").oninput = $("frame").oninput = ({ target }) => stepTo(target.valueAsNumber);
$("frame").onblur = render;
$("frame").onkeydown = ({ key }) => {
  if (key === "Enter") $("classify").click();
};
$("search").onclick = $("clear").onclick = () => mark({});
$("undo").onclick = undo;
$("canvas").addEventListener("keydown", (event) => {
  const step = { PageUp: -1, PageDown: 1 }[event.key];
  if (!step || state.view.picture.frames < 2) return;
  event.preventDefault();
  stepTo(state.view.frame + step);
});
document.onkeydown = ({ key, ctrlKey, metaKey, target }) => {
  if (key === "z" && (ctrlKey || metaKey) && !target.matches("input")) undo();
};

// The answer.
$("classify").onclick = ({ detail: clicks }) => {
  if (clicks > 1 || isRunning("answer")) return;
  wantsThisFrame() ? mark({ frame: state.view.frame }) : answerCase();
};
$("show-outlines").onchange = render;
$("show-heat").onchange = () => {
  cancel("heat");
  render();
  explainCase();
};
$("save").onclick = () => work("saving", "Saving…", (signal) => savePage(state.views, layersShown(), signal).then(render));
$("save-data").onclick = () => saveData(state.answer, state.views);

// The model. A failed poll says nothing, since the user asked for nothing.
function connect(event) {
  event?.preventDefault();
  say("error", "");
  work("model", "Connecting…", async (signal) => {
    await refreshModel(signal);
    if (event) answerCase();
  });
}
$("unlock").onsubmit = connect;
setInterval(async () => {
  if (!document.hidden && $("unlock").hidden && (await refreshModel().catch(() => false))) answerCase();
}, POLL_MS);
render();
connect();
