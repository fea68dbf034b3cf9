"""Loading a text classifier, which may be a whole model or a LoRA adapter on a base."""

from functools import partial

from doorkeep.errors import DoorkeepError
from doorkeep.models.encoder import choice, loading
from doorkeep.models.encoder.files import fingerprint
from doorkeep.models.encoder.runtime import Resources, Runtime
from doorkeep.models.text.adapter_config import ADAPTER_CONFIG, ADAPTER_WEIGHTS, HEAD_WEIGHTS
from doorkeep.models.text.card import Card
from doorkeep.models.text.settings import TextRoute


def choose_runtime(card: Card) -> choice.Choice:
    """Downloads the weights of a Hub model. Reads none."""
    if not card.adapter:
        return choice.choose_runtime(card)
    card.source.fetch(ADAPTER_WEIGHTS, HEAD_WEIGHTS)
    files = [card.source.folder / name for name in (ADAPTER_CONFIG, ADAPTER_WEIGHTS, HEAD_WEIGHTS)]
    if missing := [path.name for path in files if not path.exists()]:
        raise DoorkeepError(
            f"{card.source.name} lacks {' and '.join(missing)}. A LoRA classifier needs its "
            "adapter and its classifier head as they were trained."
        )
    reason = f"The LoRA adapter in {card.source.name}"
    return choice.Choice("adapter", files, reason).checked_for(card)


def load(card: Card, resources: Resources) -> loading.Loaded:
    route, chosen = card.route, choose_runtime(card)
    base = fingerprint(choice.fetch_weights(card.base)) if card.base else ""
    pooling = card.adapter and card.adapter.pooling
    return loading.load(
        card,
        chosen,
        resources,
        settings=(base, card.scorer, route.precision, route.target_template, pooling),
        check_output=partial(loading.require_logits, card, len(card.scorer.labels)),
        start=partial(_start_adapter, card, base, resources.threads) if card.adapter else None,
    )


def check_loadable(route: TextRoute, card: Card | None) -> None:
    loading.check_loadable(route, card, choose_runtime, needs_torch=bool(card and card.adapter))


def _start_adapter(card: Card, base_id: str, threads: int) -> Runtime:
    from doorkeep.models.text.lora.adapter import AdapterClassifier

    return AdapterClassifier(card, base_id, threads)
