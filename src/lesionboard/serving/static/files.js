// Files that are dropped or chosen: which is the image, which the mask, and whose case they are.
import { answerCase, refreshModel, withdrawAnswer } from "./answering.js";
import { clearVariables } from "./clinical.js";
import { $, say } from "./dom.js";
import { Refusal, form, getJson } from "./service.js";
import { fillFields, state } from "./state.js";
import { View } from "./view.js";
import { cancel, work } from "./work.js";

async function naming(file, action) {
  try {
    return await action();
  } catch (error) {
    if (error.detail) error.message = `${file.name} was not used. ${error.message}`;
    throw error;
  }
}

export function showView(view) {
  cancel("frame");
  Object.assign(state, { view, unlabelledMask: null });
  if (view) fillFields(view);
}

// A new image is another patient's, unless the user asked to add a view.
async function openImage(file, signal) {
  const view = await naming(file, () => View.open(file, signal));
  if (state.view) {
    state.views = [];
    clearVariables();
  }
  state.views.push(view);
  showView(view);
  withdrawAnswer();
}

// Returns the refusal of a mask that is kept until its label is given.
async function useMask(mask, label, signal) {
  const { view } = state;
  if (!view) throw new Refusal(`${mask.name} looks like a mask. Open its image first, or drop the two together.`);
  $("mask-label").value = label;
  try {
    view.mark(await naming(mask, () => view.marksFor(mask, label, signal)));
    state.unlabelledMask = null;
  } catch (error) {
    if (!error.detail?.includes("`mask_label`")) throw error;
    state.unlabelledMask = mask;
    return error;
  }
}

async function take(image, mask, label, signal) {
  await refreshModel(signal);
  if (image) await openImage(image, signal);
  let refusal;
  try {
    refusal = mask && (await useMask(mask, label, signal));
  } finally {
    // A mask that is refused leaves the case as it was, answer and all.
    if (!signal.aborted && image) answerCase();
  }
  if (!image) answerCase();
  if (refusal) throw refusal;
}

function reading(action) {
  say("error", "");
  return work("files", "Reading the file…", action);
}

export const takeMask = (mask, label = "") => reading((signal) => take(null, mask, label, signal));

export const takeImage = (image) => reading((signal) => take(image, null, "", signal));

export const takeFiles = (files) =>
  reading(async (signal) => {
    const refusal = new Refusal("Give one image at a time, with its mask if it has one. For another view of the lesion, use Add a view.");
    if (files.length > 2) throw refusal;
    const byRole = {};
    for (const file of files) {
      const { role } = await naming(file, () => getJson("identify", form({ file }), signal));
      if (byRole[role]) throw refusal;
      byRole[role] = file;
    }
    await take(byRole.image, byRole.mask, "", signal);
  });
