"""Whether a search's winner is one checkpoint, and if not, which step is missing."""

from typing import Any

import numpy as np

from .._inner import Adapter


def exportable(winner: Any, remedy: Any, is_built_in: bool) -> Any:
    """Return the estimator whose ``save_pretrained`` writes all of the winner, or refuse."""
    winner = Adapter.of(winner).thawed
    path = "best_estimator_" + ".main_" * hasattr(winner, "main_")
    last = Adapter.of(Adapter.of(getattr(winner, "main_", winner)).last.thawed).last
    if not hasattr(last.model, "save_pretrained"):
        problem = f"{last.name} is not a transformers model. Store the search with joblib.dump."
    elif is_built_in and remedy == "subtract" and np.any(winner.strength_):
        problem = (
            "a checkpoint cannot hold the bias model. Write "
            "best_estimator_.distill(X).save_pretrained(folder), or use joblib.dump."
        )
    elif is_built_in and remedy.startswith("erase"):
        problem = (
            f"a checkpoint cannot hold the eraser. Write {path}[-1].save_pretrained(folder), and "
            f"run {path}[0].transform in your server. Or use joblib.dump; or search again with "
            'remedies=["none", "reweight", "drift", "subtract"].'
        )
    elif not hasattr(winner, "save_pretrained"):
        problem = (
            f"a checkpoint cannot hold the earlier steps of its Pipeline. Write {path}[-1]"
            ".save_pretrained(folder), and run the others in your server."
        )
    else:
        return winner
    raise ValueError(f"The search picked {remedy!r}, and {problem}")
