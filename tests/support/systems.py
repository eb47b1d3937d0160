"""What differs when `./dev ports` runs the tests on a system's package, under Wine or QEMU."""

import os
import re

SYSTEM = os.environ.get("ONNX_LSP_SYSTEM")
IS_WINDOWS = SYSTEM == "win32-x64"
IS_EMULATED = SYSTEM in ("win32-x64", "linux-arm64")
SEPARATOR = "\\" if IS_WINDOWS else "/"

SKIPPED = {
    "win32-x64": {
        "it needs a process or a socket file of Linux's, and test_windows.py has its like": [
            "test_exits_with_its_client",
            "test_connects_to_its_client",
            "test_an_interrupted_save_leaves_no_draft",
            "test_a_runner_that_dies_is_a_failure",
        ],
        "Windows has no such permission bits": [
            "test_a_read_only_folder",
            "test_permissions_and_links_are_kept",
            "test_a_new_data_file_is_as_private_as_its_model",
        ],
        "Wine dies of a limit that Linux sets on files or memory": [
            "test_a_full_disk",
            "test_a_failure_leaves_the_old_pair_whole",
            "test_a_run_out_of_memory_names_its_node",
        ],
        "Wine does not show a symbolic link as one": [
            "test_a_link_in_the_place_of_the_data_file_is_not_written_through",
            "test_an_input_file_that_cannot_be_looked_at_is_not_made_up",
        ],
        "no release for Windows wrote such a record": ["test_a_record_that_is_named_after_paths_is_still_found"],
        "Windows has no pipes in folders": ["test_a_pipe_in_a_folder_is_not_waited_for"],
        "Windows allows no such name for a file": [
            "test_github_gets_one_command_for_each_fault_whatever_the_names",
            "test_sarif_has_no_link_or_placeholder_of_a_model_s_making",
        ],
    },
}


def reason_to_skip(test):
    return next((reason for reason, tests in SKIPPED.get(SYSTEM, {}).items() if test in tests), None)


def to_wine(message):
    """Gives a message's URIs the drive of Wine's that stands for `/`, spelt as VS Code does."""
    return re.sub(rb'"(file://|onnx:)/(?!/|\w(?::|%3[aA]))', rb'"\1/z%3A/', message) if IS_WINDOWS else message


def from_wine(message):
    return re.sub(rb"(file://|onnx:)/[zZ](?::|%3A)/", rb"\1/", message) if IS_WINDOWS else message
