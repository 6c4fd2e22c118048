// An answer in sentences.

const HIGH_DISAGREEMENT = 0.2;
const LEAST_LOG_ODDS = 0.05; // of a clinical value that is worth a mention

const either = (names) => new Intl.ListFormat("en-GB", { type: "disjunction" }).format(names);
const all = (names) => new Intl.ListFormat("en-GB").format(names);

export function percent(share) {
  if (share < 0.005) return "under 1%";
  return share >= 0.995 ? "over 99%" : `${Math.round(100 * share)}%`;
}

// With as many decimals as it takes to tell the two apart.
function apart(...shares) {
  const written = (digits) => shares.map((share) => `${(100 * share).toFixed(digits)}%`);
  const tells = (texts) => texts[0] !== texts[1] && texts.every((text) => parseFloat(text) % 100);
  return [0, 1, 2].map(written).find(tells) ?? written(3);
}

export function reasons(answer, { positive_class: positive }) {
  const { prediction, most_probable: likeliest, threshold, probabilities } = answer;
  if (threshold === null) return [`It is the most probable class, at ${percent(probabilities[prediction])}.`];
  const [chance, cutOff] = apart(probabilities[positive], threshold);
  return [
    `The chance of ${positive}, ${chance}, is ${answer.above_threshold ? "above" : "below"} this model's ${cutOff} cut-off.`,
    likeliest !== prediction &&
      (answer.above_threshold
        ? `The most probable class is ${likeliest}, but the cut-off is set low so that few ${positive} lesions are missed.`
        : `The most probable class is ${likeliest}, but it does not reach the cut-off.`),
  ];
}

export function warnings(answer, views) {
  const others = answer.prediction_set.filter((name) => name !== answer.prediction);
  const unconvincing = views.filter((view) => view.answer.note).map((view) => view.title);
  return [
    unconvincing.length > 0 &&
      `No convincing lesion was found in ${all(unconvincing)}. This model has no class for normal images, so it answers ` +
        "for the likeliest place. If there is a lesion, point to it.",
    answer.unfamiliar_scanner && "This looks like a scanner that the model has not learnt from, so the percentages may be off.",
    others.length > 0 && `The model cannot rule out ${either(others)}.`,
    answer.disagreement > HIGH_DISAGREEMENT && "The networks behind this answer disagree with each other.",
    answer.missing_views?.length > 0 && `The model also learnt from views that it was not given: ${all(answer.missing_views)}.`,
    answer.clinical_missing.length > 0 && `Answered without ${either(answer.clinical_missing)}.`,
  ];
}

function source({ answer, marks }, model) {
  if (answer.region === "none") return model.finder ? !answer.note && "No lesion was found." : "The model read the whole image.";
  if (answer.region === "given") return `The answer is for your ${["mask", "outline", "box"].find((kind) => marks[kind])}.`;
  if (marks.click) return "The model outlined the lesion that you pointed to.";
  const count = answer.findings.length;
  return count > 1 ? `The model found ${count} lesions.` : `The model found one lesion, with a confidence of ${percent(answer.confidence)}.`;
}

export function aboutImage(view, model) {
  const { findings, frame, size_mm: size, solid } = view.answer;
  const { frames, phases } = view.picture;
  const each = findings.map(({ prediction, probabilities, frame }, index) => {
    const target = model.positive_class ?? prediction;
    const place = `Lesion ${index + 1}${frames > 1 ? `, in frame ${frame}` : ""}${index ? "" : ", which the answer is for"}`;
    return `${place}: ${prediction} (chance of ${target} ${percent(probabilities[target])}).`;
  });
  return [
    source(view, model),
    frames > 1 && `It was classified in frame ${frame}${phases > 1 ? ` of phase ${view.phase}` : ""}.`,
    size !== null && `Longest diameter: ${size} mm.`,
    solid && `Volume: ${(solid.volume_mm3 / 1000).toFixed(2)} ml.`,
    ...(each.length > 1 ? each : []),
  ];
}

export function contributions(answer, views, model) {
  const target = model.positive_class ?? answer.prediction;
  const own = views.map((view) => `From ${view.shortTitle} by itself, the chance of ${target} is ${percent(view.answer.probabilities[target])}.`);
  const parts = Object.entries(answer.parts).filter(([, odds]) => Math.abs(odds) >= LEAST_LOG_ODDS);
  return [
    ...(views.length > 1 ? own : []),
    answer.image_only && `Without the clinical values, the chance of ${target} is ${percent(answer.image_only[target])}.`,
    ...parts.slice(0, 5).map(([name, odds]) => `The odds of ${target} are multiplied by ${Math.exp(odds).toFixed(2)} for ${name}.`),
  ];
}

export const wrongKind = (views) =>
  `${all(views.map((view) => view.title))} ${views.length > 1 ? "are" : "is"} not the kind of image that this model learnt from, ` +
  "so no class is given. Check the file, the modality and the organ.";

export const modelName = ({ name, version }) => (/^\d/.test(version) ? `${name}, version ${version}` : name);
