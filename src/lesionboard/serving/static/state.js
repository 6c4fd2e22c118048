// What the page knows, and its controls brought in line with that.
import { $, element, say, showField } from "./dom.js";
import { draw } from "./drawing.js";

export const state = {
  model: null,
  views: [],
  view: null, // the one that is shown; none while the next is awaited
  answer: null,
  unlabelledMask: null, // one that waits to be told its lesion's label
};

export const layersShown = () => ({ outlines: $("show-outlines").checked, heat: $("show-heat").checked });

function listViews() {
  const items = state.views.map((view, index) => {
    const show = element("button", view.title, { id: `view-${index}`, ariaPressed: view === state.view });
    const remove = element("button", "Remove", { id: `remove-${index}`, ariaLabel: `Remove ${view.title}` });
    Object.assign(show.dataset, { show: index });
    Object.assign(remove.dataset, { remove: index });
    return element("li", [show, remove]);
  });
  // A button that is replaced between the press and the release loses its click.
  const list = element("ul", items);
  if (list.innerHTML === $("views").innerHTML) return;
  const focused = $("views").contains(document.activeElement) && document.activeElement.id;
  $("views").replaceChildren(...items);
  if (focused) ($(focused) ?? $("choose-image")).focus();
}

function showFrames({ picture, frame, marks, isMarked }) {
  $("stepping").hidden = picture.frames < 2;
  for (const input of [$("slider"), $("frame")]) input.max = picture.frames - 1;
  $("slider").value = frame;
  if (document.activeElement !== $("frame")) $("frame").value = frame;
  $("last-frame").textContent = `of 0 to ${picture.frames - 1}`;
  $("search").hidden = !state.model.finder || isMarked || marks.frame === undefined;
}

export function wantsThisFrame() {
  const { view } = state;
  if (!view || view.picture.frames < 2 || view.isMarked) return false;
  return view.stepped && view.frame !== view.answer?.frame;
}

// Only when the view changes, so that nothing is overwritten while it is typed.
export function fillFields({ name, spacing, phase, picture, marks }) {
  $("phase").replaceChildren(...Array.from({ length: picture.phases }, (_, each) => element("option", String(each))));
  for (const [id, value] of Object.entries({ view: name, spacing, phase, "mask-label": marks.label ?? "" })) $(id).value = value;
}

export function render() {
  const { view, views, model } = state;
  listViews();
  $("canvas").toggleAttribute("hidden", !view);
  $("viewing").hidden = $("about-image").hidden = $("choose-mask").disabled = $("another").disabled = !view;
  $("classify").disabled = !views.length;
  $("classify").textContent = wantsThisFrame() ? `Classify frame ${view.frame}` : "Classify";
  const wanted = views.length ? "the next view of this lesion" : "an image";
  say("invitation", !view && `Drop ${wanted} here, with its mask if it has one: DICOM, PNG, JPEG, TIFF or NIfTI.`);
  if (!view) return;
  draw($("canvas"), view, layersShown());
  showFrames(view);
  const mask = state.unlabelledMask ?? view.marks.mask;
  $("mask-row").hidden = !mask;
  $("mask-name").textContent = `Mask: ${mask?.name}`;
  $("undo").disabled = !view.earlier.length;
  $("clear").disabled = !view.isMarked;
  const hasNoMap = view.heat && !Object.keys(view.heat.methods).length; // no member is a network
  $("heat-key").hidden = !model.explains || Boolean(hasNoMap);
  $("heat-meaning").textContent = model.maps_tissue ? "Chance of tumour" : "Weight in the answer";
  showField("phase", view.picture.phases > 1);
  showField("mask-label", Boolean(mask));
  $("canvas").dispatchEvent(new Event("drawn"));
}
