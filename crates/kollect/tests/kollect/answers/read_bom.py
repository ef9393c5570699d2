"""Checks the CycloneDX document on standard input, and prints its graph as the library reads it."""

import json
import sys

from cyclonedx.model.bom import Bom
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL

text = sys.stdin.read()
error = JsonStrictValidator(SchemaVersion.V1_6).validate_str(text)
assert error is None, error

document = json.loads(text)
for component in document["components"]:
    if purl := component.get("purl"):
        parsed = PackageURL.from_string(purl)
        assert (parsed.type, parsed.namespace) == ("oci", None), purl
        assert parsed.qualifiers["repository_url"] == component["name"], purl

bom = Bom.from_json(document)
root = bom.metadata.component
by_ref = {it.bom_ref.value: it for it in [root, *bom.components]}
assert len(by_ref) == len(document["components"]) + 1, "a bom-ref is not unique"
assert all(ref in by_ref for it in document["compositions"] for ref in it["dependencies"])
below = {it.ref.value: [own.ref.value for own in it.dependencies] for it in bom.dependencies}


def paths(ref):
    """Every path from a component down, as names; an image has its tag and digest by its purl."""
    it = by_ref[ref]
    purl = it.purl
    name = f"{it.name} {purl.qualifiers.get('tag')} {purl.version}" if purl else it.name
    return [f"{name} > {rest}" for own in below.get(ref, []) for rest in paths(own)] or [name]


print("\n".join(sorted(path for ref in below[root.bom_ref.value] for path in paths(ref))))
