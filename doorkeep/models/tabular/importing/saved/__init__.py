"""Opening what people save. Only `doorkeep import` comes here; the server never does."""

from doorkeep.models.tabular.importing.saved.opening import Saved, open_saved

__all__ = ["Saved", "open_saved"]
