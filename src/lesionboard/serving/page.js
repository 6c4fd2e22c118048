"use strict";
const $ = (id) => document.getElementById(id);
const canvas = $("canvas");
const HIGH_DISAGREEMENT = 0.2;
const CLICK_SLIP = 3; // pixels
// `turn` counts changes of case or region, so that a late answer is never shown for another.
// `previews` does the same for pictures, which typing must not cancel.
const state = { model: null, file: null, picture: null, shown: null, origin: [0, 0], points: [], found: [], turn: 0, previews: 0 };

const percent = (share) => `${(100 * share).toFixed(1)}%`;

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

async function call(path, body) {
  const headers = $("key").value ? { "X-API-Key": $("key").value } : {};
  const response = await fetch(path, { method: body ? "POST" : "GET", body, headers });
  if (response.status === 401) $("key").hidden = $("key").labels[0].hidden = false;
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

function showingErrors(action) {
  return async (event) => {
    event?.preventDefault();
    $("error").hidden = true;
    try {
      await action(event);
    } catch (error) {
      Object.assign($("error"), { textContent: error.message, hidden: false });
    }
  };
}

async function loadModel() {
  const model = (state.model = await (await call("model")).json());
  $("model").textContent = `${model.name}, version ${model.version}: ${model.classes.join(", ")}`;
  $("tool").options[0].disabled = model.needs === "mask";
  if (model.needs === "mask") $("tool").value = "outline";
  $("advice").textContent = {
    none: model.finder
      ? "The image alone is enough. To point at a lesion, click it, drag a box or draw round it."
      : "This model reads the whole image.",
    box: "Drag a box round the lesion.",
    mask: "This model needs a mask: draw round the lesion, or choose a mask file.",
  }[model.needs];
  offerExamination(model);
}

function form(forAnswer = false) {
  const body = new FormData();
  body.append("image", state.file);
  // With nothing drawn, a finder searches every frame, unless the user typed one.
  const searched = forAnswer && state.model?.finder && !state.frameTyped && !state.points.length;
  const marked = $("mask").files[0] && !state.frameTyped; // a mask volume chooses its own slices
  if ($("frame").value && !searched && !marked) body.append("frame", $("frame").value);
  if ($("mask").files[0]) body.append("mask", $("mask").files[0]);
  if ($("view").value) body.append("view", $("view").value);
  return body;
}

function corners() {
  const [[x0, y0], [x1, y1]] = [state.points[0], state.points.at(-1)];
  return [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
}

function isClick() {
  const [x0, y0] = state.points[0];
  return state.points.every(([x, y]) => Math.hypot(x - x0, y - y0) <= CLICK_SLIP);
}

function formWithRegion() {
  const body = form(true);
  const stored = ([x, y, ...size]) => [x + state.origin[0], y + state.origin[1], ...size];
  if (!state.points.length) return body;
  if (isClick()) {
    if (state.model.finder) body.append("click", stored(state.points[0]).join(","));
    return body;
  }
  if ($("tool").value === "box") body.append("box", stored(corners()).join(","));
  else body.set("mask", new Blob([JSON.stringify(state.points.map(stored))]), "outline.json");
  return body;
}

function draw() {
  const pen = canvas.getContext("2d");
  pen.drawImage(state.shown, 0, 0);
  Object.assign(pen, { strokeStyle: "#00c8ff", lineWidth: (2 * canvas.width) / canvas.clientWidth });
  for (const outline of state.found) {
    pen.beginPath();
    outline.forEach(([x, y]) => pen.lineTo(x - state.origin[0], y - state.origin[1]));
    pen.closePath();
    pen.stroke();
  }
  if (!state.points.length) return;
  pen.strokeStyle = "#ffd54a";
  pen.beginPath();
  if (isClick()) pen.arc(...state.points[0], 2 * pen.lineWidth, 0, 2 * Math.PI);
  else if ($("tool").value === "box") pen.rect(...corners());
  else state.points.forEach((point) => pen.lineTo(...point));
  pen.closePath();
  pen.stroke();
}

function withdrawAnswer() {
  state.turn += 1;
  $("result").hidden = true;
  $("overlays").replaceChildren();
}

function forgetAnswer() {
  Object.assign(state, { points: [], found: [], shown: state.picture });
  withdrawAnswer();
}

function closeImage() {
  state.file = null;
  $("image").value = $("mask").value = $("view").value = "";
  canvas.hidden = $("another").disabled = true;
  $("hint").hidden = false;
  forgetAnswer();
}

async function preview() {
  if (!state.file) return;
  forgetAnswer();
  const number = ++state.previews;
  canvas.hidden = $("classify").disabled = $("another").disabled = true;
  const response = await call("preview", form());
  const picture = await createImageBitmap(await response.blob());
  if (number !== state.previews) return;
  const { frame, origin } = JSON.parse(response.headers.get("X-Preview"));
  Object.assign(state, { picture, shown: picture, origin });
  if (frame || $("frame").value) $("frame").value = frame;
  const zoom = Math.min($("stage").clientWidth / picture.width, (0.75 * innerHeight) / picture.height);
  Object.assign(canvas, { width: picture.width, height: picture.height, hidden: false });
  canvas.style.width = `${zoom * picture.width}px`;
  $("hint").hidden = true;
  $("classify").disabled = $("another").disabled = false;
  draw();
}

function open(file) {
  endFinishedExamination();
  Object.assign(state, { file, frameTyped: false });
  $("frame").value = $("mask").value = "";
  return preview();
}

function imageRemarks(answer) {
  return [
    answer.region === "found" && `Found ${answer.findings.length} lesion(s), outlined in blue, with confidence ${percent(answer.confidence)}.`,
    answer.region === "none" && state.model.finder && !answer.note && "No lesion was found.",
    answer.size_mm !== null && `Longest diameter: ${answer.size_mm} mm.`,
    answer.solid && `Volume: ${(answer.solid.volume_mm3 / 1000).toFixed(2)} ml.`,
    ...(answer.findings.length > 1 ? answer.findings : []).map(
      ({ box, frame, prediction }) => `At x ${box[0]}, y ${box[1]}${frame ? ` in frame ${frame}` : ""}: ${prediction}.`,
    ),
  ];
}

function show(answer, bodies) {
  $("prediction").textContent = answer.prediction;
  $("shares").replaceChildren(
    ...Object.entries(answer.probabilities).flatMap(([name, share]) => [
      element("span", name),
      element("progress", "", { value: share }),
      element("span", percent(share)),
    ]),
  );
  const { coverage, positive_class: positive } = state.model;
  const warnings = [
    answer.note,
    answer.out_of_distribution && "This is not the kind of image that the model learnt from. Do not rely on the answer.",
    answer.unfamiliar_scanner && "This scanner's images look unfamiliar, so the percentages may be off until the model is recalibrated for it.",
    answer.prediction_set.length > 1 && "The model cannot narrow this case to one class.",
    answer.disagreement > HIGH_DISAGREEMENT && "The members disagree.",
  ];
  const remarks = [
    ...(answer.images ? [] : imageRemarks(answer)),
    `Prediction set, at ${Math.round(100 * coverage)}% coverage: ${answer.prediction_set.join(", ")}.`,
    answer.threshold !== null &&
      `${percent(answer.probabilities[positive])} for ${positive} is ${answer.above_threshold ? "at or above" : "below"} ` +
        `this model's ${percent(answer.threshold)} cut-off.`,
    answer.most_probable !== answer.prediction && `The most probable class is ${answer.most_probable}.`,
    ...examinationRemarks(answer, bodies),
  ];
  $("remarks").replaceChildren(
    ...warnings.filter(Boolean).map((text) => element("p", text, { className: "warning" })),
    ...remarks.filter(Boolean).map((text) => element("p", text)),
  );
  $("result").hidden = false;
}

async function classify() {
  withdrawAnswer();
  const [turn, current] = [state.turn, state.file && withClinical(formWithRegion())];
  const bodies = [...examination.kept, current].filter(Boolean);
  await loadModel();
  const request = examination.kept.length ? call("predict/examination", asOneRequest(bodies)) : call("predict", current);
  const answer = await (await request).json();
  if (turn !== state.turn) return;
  show(answer, bodies);
  examination.finished = true;
  if (current) await showOnImage(answer.images?.at(-1) ?? answer, current, turn);
  await showKeptOverlays(turn);
}

async function showOnImage(answer, body, turn) {
  if (answer.frame !== Number($("frame").value)) {
    $("frame").value = answer.frame;
    const request = form();
    request.set("frame", answer.frame);
    const picture = await createImageBitmap(await (await call("preview", request)).blob());
    if (turn !== state.turn) return;
    Object.assign(state, { picture, shown: picture });
  }
  const drawn = answer.findings.filter(({ confidence, frame }) => confidence !== null && frame === answer.frame);
  state.found = drawn.map(({ outline }) => outline);
  draw();
  const response = await call("explain", body);
  const overlay = await createImageBitmap(await response.blob());
  if (turn !== state.turn) return;
  const { methods, features } = JSON.parse(response.headers.get("X-Explanation"));
  const lines = [
    ...Object.entries(methods).map(([member, method]) => `Overlay: ${method} of ${member}.`),
    ...Object.entries(features).map(([member, named]) => `${member} relied on: ${Object.keys(named).join(", ")}.`),
  ];
  $("remarks").append(...lines.map((text) => element("p", text, { className: "quiet" })));
  state.shown = overlay;
  draw();
}

function addPoint(event) {
  const zoom = canvas.width / canvas.clientWidth;
  state.points.push([Math.round(event.offsetX * zoom), Math.round(event.offsetY * zoom)]);
  draw();
}

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  $("mask").value = "";
  forgetAnswer();
  addPoint(event);
};
canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && addPoint(event);
document.ondragover = (event) => event.preventDefault();
document.ondrop = showingErrors((event) => open(event.dataTransfer.files[0]));
$("image").onchange = showingErrors(() => open($("image").files[0]));
$("frame").oninput = () => (state.frameTyped = $("frame").value !== "");
$("mask").onchange = $("frame").onchange = $("tool").onchange = showingErrors(preview);
$("key").onchange = showingErrors(() => loadModel().then(preview));
$("controls").onsubmit = showingErrors(classify);
