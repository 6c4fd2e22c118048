"""Reading other data as a study reads its own."""

from pathlib import Path

from lesionboard.data.reading import Reading, Remembered, merged_labels
from lesionboard.inference.manifest import Manifest


def recall(model: object, source: Path, given: Reading) -> Reading:
    """The study's reading options, overridden by those given. Only a study stores any."""
    if not (isinstance(model, str | Path) and Path(model, "params.yaml").is_file()):
        return given

    from lesionboard.study.params import read_params

    study = Path(model)
    data = read_params(study).data
    sources = data.train | data.external
    own = [name for name in sources if _is_set(source, study, name, sources[name])]
    # Labels' meanings are specific to a data set, so another set's mapping is never reused.
    base = data.reading_for(own[0]) if own else data
    known = [base] if own else [base, *map(data.reading_for, sources)]
    return Remembered(
        columns=given.columns,
        patient_pattern=given.patient_pattern or (base.patient_pattern if own else None),
        labels=merged_labels(base.labels, given.labels),
        mask_label=given.mask_label or base.mask_label,
        unusable=given.unusable if "unusable" in given.model_fields_set else data.unusable,
        regions="box" if data.regions == "box" else "auto",
        readers=given.readers or data.readers,
        known_readers=() if given.readers else data.readers,
        known_columns=[pair for reading in known for pair in reading.columns.items()],
        known_patterns=[reading.patient_pattern for reading in known if reading.patient_pattern],
    )


def _is_set(source: Path, study: Path, name: str, origin: str) -> bool:
    original, copy = (
        (study / Path(origin).expanduser()).resolve(),
        (study / "data" / name).resolve(),
    )
    places = {original, copy, copy / original.name}
    if original.stem.casefold() == "labels":
        places.add(original.parent)
    return source.resolve() in places or source.resolve().with_suffix("") == original / "labels"


def for_models(reading: Reading, *manifests: Manifest) -> Reading:
    """The reading options, changed to skip masks that none of these models uses."""
    needs = {
        "mask" if m.tissue_window else m.finder.taught_by if m.finder else m.needs
        for m in manifests
    }
    regions = "auto" if "mask" in needs else reading.regions if "box" in needs else "none"
    return reading.model_copy(update={"regions": regions})
