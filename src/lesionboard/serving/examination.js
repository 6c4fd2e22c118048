"use strict";
// The views that were set aside for this examination, and its clinical values. Needs page.js.
const PER_IMAGE = ["image", "mask", "box", "click", "frame", "view"];
const examination = { kept: [], variables: "", finished: false };

function offerExamination(model) {
  $("views").replaceChildren(...model.views.map((view) => element("option", view)));
  const variables = JSON.stringify(model.clinical);
  if (variables === examination.variables) return; // keeps what was typed
  examination.variables = variables;
  const rows = model.clinical.map(({ name, kind, levels }, index) => {
    const id = `clinical-${index}`;
    const input = kind === "number" ? element("input", "", { id, type: "number", step: "any" }) : element("select", "", { id });
    if (kind === "category") input.append(...["", ...levels].map((level) => element("option", level)));
    input.dataset.variable = name;
    return [element("label", name, { htmlFor: id }), input];
  });
  $("clinical").replaceChildren(...rows.flat());
}

const clinicalInputs = () => [...$("clinical").querySelectorAll("input, select")];

function withClinical(body) {
  const values = clinicalInputs().map((input) => [input.dataset.variable, input.value]);
  body.set("clinical", JSON.stringify(Object.fromEntries(values)));
  return body;
}

const nameOf = (body) => body.get("view") || body.get("image").name;

function listKept() {
  const items = examination.kept.map((body, index) => {
    const remove = element("button", "Remove", { type: "button", className: "plain" });
    remove.onclick = () => {
      examination.kept.splice(index, 1);
      listKept();
    };
    const item = element("li", `${[body.get("view"), body.get("image").name].filter(Boolean).join(": ")} `);
    item.append(remove);
    return item;
  });
  $("kept").replaceChildren(...items);
  $("classify").disabled = !(state.file || items.length);
  withdrawAnswer();
}

// A new image after an answer is another patient's, unless the user asked to add a view.
function endFinishedExamination() {
  if (!examination.finished) return;
  Object.assign(examination, { kept: [], finished: false });
  for (const input of [$("view"), ...clinicalInputs()]) input.value = "";
  listKept();
}

function keepView() {
  examination.kept.push(formWithRegion());
  examination.finished = false;
  closeImage();
  listKept();
}

function asOneRequest(bodies) {
  const request = new FormData();
  for (const body of bodies) {
    for (const field of PER_IMAGE) {
      request.append(field, body.get(field) ?? (field === "mask" ? new File([], "") : ""));
    }
  }
  return withClinical(request);
}

function examinationRemarks(answer, bodies) {
  const missing = answer.missing_views ?? [];
  const parts = Object.entries(answer.parts).filter(([, odds]) => Math.abs(odds) >= 0.05);
  const target = state.model.positive_class ?? answer.prediction;
  return [
    ...(answer.images ?? []).map(
      (own, index) => `${nameOf(bodies[index])} by itself: ${percent(own.probabilities[target])} for ${target}. ${own.note ?? ""}`,
    ),
    missing.length > 0 && `Answered without these views: ${missing.join(", ")}.`,
    answer.image_only && `Without the clinical values: ${percent(answer.image_only[target])} for ${target}.`,
    answer.clinical_missing.length > 0 && `Not given: ${answer.clinical_missing.join(", ")}.`,
    ...parts.slice(0, 5).map(([name, odds]) => `${name} multiplies the odds of ${target} by ${Math.exp(odds).toFixed(2)}.`),
  ];
}

async function showKeptOverlays(turn) {
  for (const body of examination.kept) {
    const source = await createImageBitmap(await (await call("explain", withClinical(body))).blob());
    if (turn !== state.turn) return;
    const picture = element("canvas", "", { width: source.width, height: source.height });
    picture.getContext("2d").drawImage(source, 0, 0);
    const figure = element("figure", "");
    figure.append(picture, element("figcaption", nameOf(body), { className: "quiet" }));
    $("overlays").append(figure);
  }
}

$("another").onclick = showingErrors(keepView);
$("clinical").oninput = $("view").oninput = withdrawAnswer;
showingErrors(loadModel)();
