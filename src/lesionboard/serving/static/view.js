// One image of the case, with all that the user has said about it.
import { form, getPicture } from "./service.js";

export class View {
  name = "";
  spacing = "";
  phase = 0;
  // At most one of mask, outline, box and click. Without a frame, the mask or the model chooses it.
  marks = {};
  earlier = []; // marks, for undo
  stepped = false; // whether the user has moved to another frame since the last answer
  answer = null;
  heat = null;
  #pictures = new Map();

  static async open(file, signal) {
    const view = Object.assign(new View(), { file });
    view.picture = await view.#fetch({}, signal);
    view.frame = view.picture.frame;
    view.#pictures.set(`0/${view.frame}`, view.picture);
    return view;
  }

  #fetch(fields, signal) {
    return getPicture("preview", "X-Preview", form({ image: this.file, phase: this.phase, ...fields }), signal);
  }

  async loadFrame(signal) {
    const key = `${this.phase}/${this.frame}`;
    if (!this.#pictures.has(key)) this.#pictures.set(key, await this.#fetch({ frame: this.frame }, signal));
    this.picture = this.#pictures.get(key);
  }

  // A mask volume chooses its own frames. A flat one is for the frame that is shown.
  async marksFor(mask, label, signal) {
    const { guessed } = await this.#fetch({ mask, mask_label: label }, signal);
    return { mask, label, frame: guessed ? this.frame : undefined };
  }

  mark(marks) {
    this.earlier.push(this.marks);
    this.marks = marks;
  }

  get isMarked() {
    return ["mask", "outline", "box", "click"].some((kind) => this.marks[kind]);
  }

  get title() {
    return [this.name, this.file.name].filter(Boolean).join(": ");
  }

  get shortTitle() {
    return this.name || this.file.name;
  }

  fields(model) {
    const { mask, label, outline, box, click, frame } = this.marks;
    const chosenForUs = mask || (model.finder && !this.isMarked);
    return {
      image: this.file,
      mask: outline ? new File([JSON.stringify(outline)], "outline.json") : mask,
      mask_label: label,
      box: box?.join(","),
      click: model.finder ? click?.join(",") : undefined,
      frame: frame ?? (chosenForUs ? undefined : this.frame),
      phase: this.picture.phases > 1 ? this.phase : undefined,
      view: this.name,
      spacing: this.spacing,
    };
  }
}

// An examination has every field once for each image, though it be empty.
export function examinationForm(views, model, clinical) {
  const body = form({ clinical });
  for (const view of views) {
    for (const [name, value] of Object.entries(view.fields(model))) {
      body.append(name, value ?? (name === "mask" ? new File([], "") : ""));
    }
  }
  return body;
}
