"""Builds the extensions in csrc/. One that cannot be built leaves its reason behind, and the install goes on."""

import os
import shutil
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

sys.path.insert(0, str(Path(__file__).resolve().parent))

from csrc.ninja_build import BuildError, ToolMissing, run_ninja

# Each folder of csrc/ that makes an extension: the word of CHARAS_FAST_BUILD that asks for it, and what it is for.
EXTENSIONS = {
    "cpu": ("cpu", "cpu back end"),
    "int8": ("cpu", "int8 engine"),
    "text": ("cpu", "fast preparing and decoding of texts"),
    "cuda": ("cuda", "cuda back end"),
}


def announce(message: str) -> None:
    print(message, file=sys.stderr)
    if not sys.stderr.isatty():  # pip hides the output of a build that succeeds
        with suppress(OSError), Path("/dev/tty").open("w") as terminal:
            print(f"\n{message}", file=terminal)


class NinjaBuild(build_ext):
    inplace: bool

    def run(self) -> None:
        self.inplace = self.inplace or self.editable_mode
        lacking: dict[str, list[str]] = {}  # for each cause, what it cost
        for name, (device, purpose) in EXTENSIONS.items():
            target = Path(self.get_ext_fullpath(f"charas_fast._{name}_kernels")).resolve()
            record = target.with_name(f"_{name}_kernels.build-error")
            target.parent.mkdir(parents=True, exist_ok=True)
            if device not in os.environ.get("CHARAS_FAST_BUILD", "cpu,cuda").split(","):
                if not target.exists():
                    record.write_text("CHARAS_FAST_BUILD left it out", encoding="utf-8")
                continue
            folder = Path(self.build_temp, name).resolve()
            built = folder / target.name
            try:
                run_ninja(import_module(f"csrc.{name}.recipe").plan(built), folder)
            except BuildError as error:
                target.unlink(missing_ok=True)  # A binary from older sources must not stand in.
                record.write_text(str(error), encoding="utf-8")
                if not isinstance(error, ToolMissing):
                    lacking.setdefault(str(error), []).append(purpose)
            else:
                record.unlink(missing_ok=True)
                # Replaced rather than overwritten, since a running process may have it mapped.
                Path(shutil.copy2(built, target.with_suffix(".new"))).replace(target)
        for cause, purposes in lacking.items():
            announce(f"warning: charas-fast is installed without its {' or its '.join(purposes)}: {cause}")


setup(
    packages=[*find_packages(include=["charas_fast*"]), "charas_fast.kernels"],
    # kernels/ itself stays bare: as a package it would shadow Hugging Face's `kernels` and break transformers.
    package_dir={"charas_fast": "charas_fast", "charas_fast.kernels": "kernels/triton_ops"},
    package_data={
        "charas_fast": [
            "py.typed",
            "data/sample/*",
            "ready/general/*",
            "text/*.txt",
            "training/rehearsal.csv",
            "reporting/*.html",
            "reporting/page.js",
            "reporting/page.css",
            "serve/static/*",
        ]
    },
    ext_modules=[Extension(f"charas_fast._{name}_kernels", sources=[], optional=True) for name in EXTENSIONS],
    cmdclass={"build_ext": NinjaBuild},
)
