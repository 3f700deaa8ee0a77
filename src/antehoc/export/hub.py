"""Runs to and from the Hugging Face Hub."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import huggingface_hub

from antehoc.errors import AntehocError
from antehoc.export.model_card import is_untouched_card
from antehoc.storage.folder import CHECKED_FILES, INFO, RunFolder
from antehoc.system.files import cache_folder, write
from antehoc.system.progress import log

README = "README.md"
SCHEME = "hf:/"  # one slash, because that is what `Path` leaves of two
REPO_ID = r"\w[\w.-]*/\w[\w.-]*"
KEPT = "The %s of %s is not an untouched model card, so it stays as it is. Update its figures yourself."


def is_address(run: str | os.PathLike[str]) -> bool:
    return Path(run).as_posix().startswith(SCHEME)


def download(address: str | os.PathLike[str]) -> Path:
    """The folder in the cache that holds `hf://user/repo` or `hf://user/repo@revision`."""
    repo_id, _, revision = Path(address).as_posix().removeprefix(SCHEME).partition("@")
    check_repo_id(repo_id)
    # A folder of our own, since the Hub's cache consists of links, which a run may not hold.
    folder = cache_folder() / "hub" / f"{repo_id}@{quote(revision or 'main', safe='')}"
    with _reaching(f"hf://{repo_id} cannot be downloaded"):
        huggingface_hub.snapshot_download(
            repo_id, revision=revision or None, allow_patterns=[INFO, *CHECKED_FILES], local_dir=folder
        )
    if not RunFolder(folder).has_run():
        raise AntehocError(f"hf://{repo_id} holds no antehoc run. Give a repository that push_to_hub made.")
    return folder


def check_repo_id(repo_id: str) -> None:
    if not re.fullmatch(REPO_ID, repo_id):
        raise AntehocError(f"{repo_id!r} is not the name of a Hub repository. Write it as user/repo.")


def write_repository(folder: RunFolder, files: dict[str, bytes], *, overwrite: bool) -> None:
    """Write a published run's files, and its card unless that would replace someone's README."""
    readme = folder.path / README
    with folder.claimed(replace=overwrite):
        folder.commit({name: content for name, content in files.items() if name != README})
        if not readme.exists() or (readme.is_file() and is_untouched_card(readme.read_bytes())):
            write(readme, files[README])
        else:
            log.warning(KEPT, README, folder.path)


def upload(repo_id: str, files: dict[str, bytes], *, private: bool) -> str:
    """Put a published run's files into the repository in one commit, and return its URL."""
    api = huggingface_hub.HfApi()
    with _reaching(f"The run cannot be uploaded to {repo_id}"):
        url = api.create_repo(repo_id, private=private, exist_ok=True)
        # `private` has no effect on a repository that exists already.
        if private and not api.model_info(repo_id).private:
            raise AntehocError(
                f"{repo_id} is public, and a run holds small copies of training images. "
                "Choose another repository, or pass private=False."
            )
        if api.file_exists(repo_id, README) and not is_untouched_card(
            Path(api.hf_hub_download(repo_id, README)).read_bytes()
        ):
            log.warning(KEPT, README, repo_id)
            files = {name: content for name, content in files.items() if name != README}
        additions = [huggingface_hub.CommitOperationAdd(name, content) for name, content in files.items()]
        api.create_commit(repo_id, additions, commit_message="Upload an antehoc run")
    return str(url)


@contextmanager
def _reaching(failure: str) -> Iterator[None]:
    try:
        yield
    except AntehocError:
        raise
    except Exception as error:  # the hub's clients raise many unrelated types
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise AntehocError(
            f"{failure}: {cause}. Check the name, the connection and your login (hf auth login)."
        ) from error
