// Asking the service about the case, and keeping the answer in step with the case and the model.
import { clinicalValues, offerVariables } from "./clinical.js";
import { $, element, say } from "./dom.js";
import { resultOf } from "./result.js";
import { form, getJson, getPicture } from "./service.js";
import { render, state } from "./state.js";
import { examinationForm } from "./view.js";
import { modelName } from "./words.js";
import { cancel, work } from "./work.js";

// Whether the model has changed.
export async function refreshModel(signal) {
  const [model, before] = [await getJson("model", undefined, signal), state.model];
  $("unlock").hidden = true;
  if (JSON.stringify(model) === JSON.stringify(before)) return false;
  state.model = model;
  $("model").textContent = `${modelName(model)}. It tells apart: ${model.classes.join(", ")}.`;
  $("known-views").replaceChildren(...model.views.map((view) => element("option", view)));
  offerVariables(model.clinical);
  if (before) say("notice", `The service has changed its model to ${modelName(model)}. Answers now come from that one.`);
  document.dispatchEvent(new Event("model"));
  return true;
}

export function withdrawAnswer() {
  cancel("answer", "heat", "saving");
  state.answer = null;
  for (const view of state.views) view.answer = view.heat = null;
  $("result").hidden = $("saving").hidden = true;
  $("result").replaceChildren();
  render();
}

function showResult(parts) {
  $("result").replaceChildren(...parts);
  $("result").hidden = false;
}

export const showFrame = (view) =>
  work("frame", "Loading the frame…", async (signal) => {
    render();
    await view.loadFrame(signal);
    render();
  });

const caseForm = (view, more = {}) => form({ ...view.fields(state.model), clinical: JSON.stringify(clinicalValues()), ...more });

function ask(signal) {
  const { views, model } = state;
  if (views.length === 1) return getJson("predict", caseForm(views[0]), signal);
  return getJson("predict/examination", examinationForm(views, model, JSON.stringify(clinicalValues())), signal);
}

// What stands in place of an answer, if none can be asked for.
function obstacle() {
  const { views, model } = state;
  if (model.maps_tissue) return "This model classifies patches of tissue, so it gives a map of the chance of tumour, and no class.";
  if (state.unlabelledMask) return "Say which of the mask's labels is the lesion.";
  const lacks = ({ marks }) => !(marks.mask || marks.outline || (marks.box && model.needs === "box"));
  const unmarked = model.needs !== "none" && views.find(lacks);
  const how = model.needs === "mask" ? "Draw round the lesion" : "Drag a box round the lesion";
  return unmarked && `${how} in ${unmarked.title}, or use a mask. This model does not find lesions itself.`;
}

export function answerCase() {
  say("error", "");
  withdrawAnswer();
  if (!state.views.length) return;
  work("answer", "Classifying…", async (signal) => {
    let answer;
    do {
      await refreshModel(signal);
      if (obstacle()) {
        showResult([element("p", obstacle())]);
        return explainCase();
      }
      answer = await ask(signal);
    } while (answer.model.version !== state.model.version);
    state.answer = answer;
    state.views.forEach((view, index) => {
      view.answer = answer.images?.[index] ?? answer;
      Object.assign(view, { frame: view.answer.frame, stepped: false });
    });
    showResult(resultOf(answer, state.views, state.model));
    $("saving").hidden = answer.out_of_distribution;
    if (state.view) showFrame(state.view);
    explainCase();
  });
}

export function explainCase() {
  const { model, answer, views } = state;
  const explainable = model.maps_tissue || (answer && !answer.out_of_distribution);
  if (!(explainable && model.explains && $("show-heat").checked)) return;
  work("heat", "Drawing the map…", async (signal) => {
    for (const view of views.filter(({ heat }) => !heat)) {
      const heat = await getPicture("explain", "X-Explanation", caseForm(view, { layer: true }), signal);
      if (heat.version !== model.version) return answerCase();
      view.heat = heat;
      render();
    }
  });
}
