"""Pin a pretrained model to one revision, so that every worker and every rerun loads the same weights."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from upath import UPath

from laborlens.runtime import storage
from laborlens.runtime.errors import UserError
from laborlens.runtime.hashing import digest


@dataclass(frozen=True)
class Pretrained:
    """A model on the Hugging Face hub at a commit, or in a folder with a hash of its files."""

    name: str
    revision: str
    is_folder: bool = False

    def identity(self) -> dict[str, str]:
        return {"model": Path(self.name).name if self.is_folder else self.name, "revision": self.revision}

    def loading(self) -> dict[str, str]:
        """Arguments of `from_pretrained`."""
        revision = {} if self.is_folder else {"revision": self.revision}
        return {"pretrained_model_name_or_path": self.name, **revision}


def pin(name: str, revision: str | None, key: str) -> Pretrained:
    folder = Path(name).expanduser().resolve()
    if (folder / "config.json").is_file():
        if not any(folder.glob("*.safetensors")):
            raise UserError(f"{key}={name} holds no .safetensors file. Pickled weights are not loaded; convert them.")
        return Pretrained(str(folder), folder_hash(UPath(folder)), is_folder=True)
    from huggingface_hub import hf_hub_download

    try:
        config = hf_hub_download(name, "config.json", revision=revision)
    except (OSError, ValueError) as error:
        raise UserError(
            f"{key}={name} is neither a model folder nor a model that the Hugging Face hub serves here "
            f"({type(error).__name__}). Check the name, the connection and HF_TOKEN."
        ) from None
    return Pretrained(name, Path(config).parent.name)


def folder_hash(folder: UPath) -> str:
    hashes = {}
    for name in storage.files_under(folder):
        with (folder / name).open("rb") as file:
            hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    return digest(hashes)
