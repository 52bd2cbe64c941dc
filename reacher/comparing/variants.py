"""The variants of a study against each other, over their seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from reacher.errors import InputError, alternatives
from reacher.region import Region
from reacher.study.folder import Study
from reacher.study.statistics import Group, difference, group_results
from reacher.study.testing import TestKey


@dataclass(frozen=True)
class VariantComparison:
    """A variant against the baseline, in one test of the study."""

    study: Study
    names: tuple[str, str]
    """The baseline, and the variant."""
    test: TestKey
    groups: tuple[Group, Group]

    def summary(self) -> dict[str, Any]:
        """What `reacher compare --json` prints for it."""
        measure = self.study.measure
        base, own = (group.values(measure) for group in self.groups)
        fixed_base, fixed = (not group.values("seed") for group in self.groups)
        found = difference(own, base, fixed, fixed_base)
        return {
            "variant": self.names[1],
            "baseline": self.names[0],
            "test": self.test.name,
            "region": self.test.region,
            "anchor": self.test.anchor,
            "measure": measure,
            "seeds": len(own),
            "baseline_seeds": len(base),
            "missing_seeds": sum(group.missing.total() for group in self.groups),
            measure: fmean(own),
            f"baseline_{measure}": fmean(base),
            "difference": found.value,
            "interval": found.interval and list(found.interval),
            "p_value": found.p_value,
            "exact": found.exact,
        }

    @property
    def columns(self) -> list[str]:
        return list(next(self.rows()))

    def rows(self) -> Iterator[dict[str, Any]]:
        """What `reacher compare --out` writes."""
        row = self.summary()
        low, high = row.pop("interval") or (None, None)
        yield row | {"interval_low": low, "interval_high": high}


def compare_variants(
    study: Study, variants: Sequence[str], regions: Sequence[str | Region]
) -> list[VariantComparison]:
    """With one name, that variant is the baseline of all others; with none, the first is."""
    groups = group_results(study)
    for name in variants:
        if name not in groups:
            raise InputError(f"{study.path} has no variant {name}; {alternatives(name, groups)}")
    baseline, *others = variants or study.variants
    others = others or [name for name in groups if name != baseline]
    tested = list(dict.fromkeys(test.region for test in groups[baseline]))
    asked = [r if str(r).lower() == "stock" else Region.parse(r) for r in regions]
    wanted = [str(region).lower() for region in asked] or tested
    for region in wanted:
        if region not in tested:
            raise InputError(
                f"{study.path} was tested in {', '.join(tested)}; add {region} to its "
                "evaluate.regions and sweep again, which trains nothing"
            )
    found = [
        VariantComparison(study, (baseline, name), test, (own, groups[name][test]))
        for name in others
        for test, own in groups[baseline].items()
        if test.region in wanted and own.finished and groups[name].get(test, Group()).finished
    ]
    if not found:
        raise InputError(f"{study.path} has no finished test that {baseline} and another share")
    return found
