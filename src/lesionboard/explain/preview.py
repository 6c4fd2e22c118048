"""An image as it is decoded, with the region that a model would be given."""

from pathlib import Path

from lesionboard.data.case import Box
from lesionboard.data.decode import open_stack, read_scan
from lesionboard.errors import DataError
from lesionboard.explain.overlay import as_decoded
from lesionboard.files import atomic


def write_preview(
    image: Path,
    out: Path,
    *,
    mask: Path | None,
    mask_label: str | None,
    box: Box | None,
    frame: int | None,
    phase: str | None,
) -> list[str]:
    """Returns what the user should know about the picture."""
    for path in filter(None, (image, mask)):
        if not path.exists():
            raise DataError(f"{path} does not exist: check the path")
    try:
        stack = open_stack(image)
        scan = read_scan(
            stack,
            masks=[mask] if mask else [],
            mask_label=mask_label,
            box=box,
            frame=frame,
            phase=phase,
            name=str(image),
            any_frame=not (mask and stack.phases is not None),  # a lesion's phase is never guessed
        )
    except DataError as error:
        raise type(error)(f"{image}: {error}") from error
    with atomic(out) as scratch:
        as_decoded(scan).save(scratch, "PNG")

    lines = []
    if stack.phases is not None:
        lines.append(f"It has {stack.phase_count} phases, counted from 0; --phase picks one.")
    if (frames := stack.count // stack.phase_count) > 1:
        lines.append(f"This is `frame` {scan.frame} of 0 to {frames - 1}; --frame picks another.")
    for number, finding in enumerate(scan.findings, 1):
        if finding.box:
            corner = ", ".join(map(str, finding.box.shift(*scan.origin)))
            area = "" if finding.mask is None else f", {int(finding.mask.sum()):,} pixels"
            where = f", on frame {finding.frame}" * (frames > 1)
            lines.append(f"Finding {number}: the box {corner}{area}{where}.")
    if mask and scan.mask is None:
        lines.append(f"No lesion is marked: {scan.no_lesion or 'the mask is empty'}.")
    return lines
