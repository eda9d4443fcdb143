"""CharAs-CBert: an encoder and the head, as a transformers model."""

import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput, SequenceClassifierOutput

from charas_fast.errors import InputError
from charas_fast.model_files import holds_weights
from charas_fast.models.adapters import name_as_base, note_base
from charas_fast.models.configuration import CharAsCBertConfig
from charas_fast.models.exporting import check_exportable
from charas_fast.models.given_rows import GivenRows
from charas_fast.models.head import CharAsHead, mean_over
from charas_fast.models.inputs import HeadInputs
from charas_fast.models.label_loss import label_loss, settle_problem
from charas_fast.models.loading import load_model
from charas_fast.models.opinion_loss import opinion_loss
from charas_fast.models.packed_encoder import PackedEncoder, why_padded
from charas_fast.models.pretrained import build_encoder, embed_alphabet, position_limit, sealing
from charas_fast.models.processor import CharAsProcessor
from charas_fast.models.text_settings import (
    adopt_settings,
    adopt_stamp,
    check_settings,
    settings_of,
    stamp_of,
)
from charas_fast.text.plans import check_kinds

logger = logging.getLogger(__name__)

_STALE_FINDER = 64  # a bit of the stamp's first number


@dataclass
class TaggedOutput(SequenceClassifierOutput):
    tag_logits: Tensor | None = None
    fused: Tensor | None = None  # each word's vector, for a caller that gives no labels and has its own loss


class CharAsCBert(PreTrainedModel):
    """Classifies an aspect of a text, a text, or a pair of texts.

    It takes a batch from `CharAsProcessor`, or a plain one from the encoder's tokenizer.

    Args:
        config: the settings, with the encoder's.
        encoder: a pretrained encoder; by default one is made with new weights.
        tokenizer: the encoder's fast tokenizer. Plain batches need it, and it is saved with the model.
    """

    config_class = CharAsCBertConfig
    config: CharAsCBertConfig
    base_model_prefix = "encoder"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = True  # Trainer then passes num_items_in_batch, and leaves the scaling to the loss.
    _supports_sdpa = _supports_flash_attn = _supports_flex_attn = True  # The encoder has the say.
    _keys_to_ignore_on_load_unexpected = [r"classifier\.finder\."]  # noqa: RUF012  a stale one
    tag_weight = 0.25  # of a word's tag in the loss, an example's label having 1

    def __init__(
        self, config: CharAsCBertConfig, encoder: PreTrainedModel | None = None, tokenizer: Any = None
    ) -> None:
        super().__init__(config)
        self.encoder: Any = build_encoder(config.encoder_config) if encoder is None else encoder
        config.encoder_config = self.encoder.config
        embeddings: Any = self.encoder.get_input_embeddings()
        # The whole head is called `classifier`: by that name PEFT trains and saves it beside an adapter.
        self.classifier = CharAsHead(config, self.encoder.config.hidden_size, embeddings.weight.shape[1])
        self.tokenizer = tokenizer
        self.checksums: list[str] = []  # of the weights that `name_or_path` names, where they have any
        self._tokenizer_lags = self.has_resized_embeddings = False
        self._processor: CharAsProcessor | None = None
        self._is_stamped = False
        self.register_load_state_dict_post_hook(CharAsCBert._read_stamp)
        self.post_init()
        if encoder is not None:
            self.classifier.to(encoder.device, encoder.dtype)
            if tokenizer is not None and self.classifier.character_nodes is not None:
                symbols = embed_alphabet(encoder, tokenizer, config.alphabet)
                self.classifier.character_nodes.symbols.detach().copy_(symbols)

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        layout: HeadInputs | None = None,
        num_items_in_batch: Tensor | int | None = None,
        return_dict: bool | None = None,
        **encoder_options: Any,
    ) -> SequenceClassifierOutput | tuple[Any, ...]:
        """Return `logits` `[examples, labels]`, and `loss` if there are `labels`."""
        check_exportable(has_layout=layout is not None)
        if input_ids is None or input_ids.dim() != 2 or not input_ids.numel() or input_ids.is_floating_point():
            got = None if input_ids is None else f"{input_ids.dtype} of shape {list(input_ids.shape)}"
            raise InputError(f"input_ids must be integers of shape [texts, pieces], got {got}")
        given = None
        if layout is None:
            batch, given = self.read_plain(input_ids, attention_mask, token_type_ids)
            if encoder_options.get("position_ids") is not None:
                encoder_options["position_ids"] = given.positions(encoder_options["position_ids"])
            input_ids, attention_mask, layout = batch["input_ids"], None, batch["layout"]
            token_type_ids = batch.get("token_type_ids")
        if labels is not None:
            settle_problem(self.config, labels)
        self._admit(layout, input_ids)

        layout = layout.to(input_ids.device)
        words, encoded = layout.word_vectors, BaseModelOutput()
        if words is None:
            words, encoded = self.encode_words(input_ids, layout, attention_mask, token_type_ids, **encoder_options)
        if layout.aspect_tags is None and layout.opinion_targets is None:
            states: Any = encoded.hidden_states
            shares: Any = encoded.attentions
            if given:
                states, shares = states and (*map(given.states, states),), shares and (*map(given.attention, shares),)
            output = SequenceClassifierOutput(None, self.classifier(words, layout), states, shares)
        else:
            fused = self.classifier.fuse(words, layout)
            logits, tags = self.classifier.judge(fused, layout), self.classifier.tag(fused)
            output = TaggedOutput(None, logits, tag_logits=tags, fused=fused if labels is None else None)
        if labels is not None:
            output = replace(output, loss=self._whole_loss(output, labels, layout, num_items_in_batch))
        return output if (self.config.return_dict if return_dict is None else return_dict) else output.to_tuple()

    @property
    def num_labels(self) -> int:
        """The number of logits an example."""
        return self.classifier.readout.out_features

    def processor(self) -> CharAsProcessor:
        """A processor that reads texts as this model does. For a fresh model, its pairing is "joint"."""
        if self.tokenizer is None:
            raise InputError(
                "this model has no tokenizer, so it cannot read a plain batch or a text: "
                "use CharAsCBert.from_pretrained, or set model.tokenizer"
            )
        settings, kept = settings_of(self.config), self._processor
        if kept is None or kept.tokenizer is not self.tokenizer or kept.settings != settings:
            limit = position_limit(self.config.encoder_config.to_dict())
            self._processor = kept = CharAsProcessor(self.tokenizer, max_length=limit, **vars(settings))
        return kept

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **options: Any) -> Any:
        """Load a saved CharAs-CBert, "general" or a PEFT adapter, or put a new head on a pretrained encoder.

        An adapter is merged into its base's weights.
        """
        wants_info, load = options.pop("output_loading_info", False), super().from_pretrained
        model, loading = load_model(
            cls, lambda at, **own: load(at, *args, **own), pretrained_model_name_or_path, options
        )
        return (model, loading) if wants_info else model

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **options: Any) -> None:
        """Save the configuration, the weights and the tokenizer: all that loading needs."""
        is_main_process = args[0] if args else options.get("is_main_process", True)
        with sealing(save_directory, is_main_process):
            super().save_pretrained(save_directory, *args, **options)
        if not is_main_process:
            return
        if self._hf_peft_config_loaded:  # After `add_adapter`, transformers saves the adapter alone.
            self.save_beside_adapter(Path(save_directory))
            return
        self._save_tokenizer(Path(save_directory))
        if self.name_or_path and Path(self.name_or_path).resolve() == Path(save_directory).resolve():
            self.checksums = []  # They were those of the files that it has just replaced.

    def save_beside_adapter(self, folder: Path) -> None:
        """Internal: what an adapter's folder needs to open by itself. A whole model there keeps its own files."""
        note_base(folder, self.checksums)
        if not holds_weights(folder):
            self.config.architectures = [type(self).__name__]
            self.config.save_pretrained(folder)
            self._save_tokenizer(folder)

    def _save_tokenizer(self, folder: Path) -> None:
        if self.tokenizer is not None and not (self._tokenizer_lags and (folder / "tokenizer.json").exists()):
            self.tokenizer.save_pretrained(folder)

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Internal: does nothing, as for the configuration."""

    def resize_token_embeddings(self, *args: Any, **options: Any) -> nn.Embedding:
        """Resize the encoder's. A script adds pieces to its own tokenizer, which saving then does not overwrite."""
        before, embeddings = self.config.vocab_size, self.encoder.resize_token_embeddings(*args, **options)
        self.has_resized_embeddings |= self.config.vocab_size != before
        self._tokenizer_lags = self.tokenizer is not None and len(self.tokenizer) < embeddings.num_embeddings
        return embeddings

    @classmethod
    def over(
        cls, encoder: PreTrainedModel, tokenizer: Any, name: str | os.PathLike[str], **settings: Any
    ) -> "CharAsCBert":
        """Internal: a new head on an encoder that is loaded."""
        settings.update(encoder_config=encoder.config, attn_implementation=encoder.config._attn_implementation)
        config = CharAsCBertConfig(**settings)
        config.name_or_path = os.fspath(name)
        model = cls(config, encoder, tokenizer).eval()
        model.name_or_path = name_as_base(name, has_new_head=True)
        return model

    def _admit(self, layout: HeadInputs, input_ids: Tensor) -> None:
        """Check that the batch suits the model; in training, the model records how it was read."""
        if input_ids.shape != layout.shape:
            raise InputError(
                f"input_ids has shape {list(input_ids.shape)}, but its layout was made for {list(layout.shape)}. The "
                "processor's batches cannot be cut up, as nn.DataParallel does: use one GPU, or launch with torchrun"
            )
        check_settings(self.config, layout.settings)
        if self.training:
            adopt_settings(self.config, layout)
        else:
            check_kinds(self.config.trained_on, layout.kinds)
        self.classifier.take_form(self.config)  # A script may have changed the configuration.
        has_targets = layout.aspect_tags is not None or layout.opinion_targets is not None
        if self.training and self.config.finds_aspects and not has_targets and self._moves_finders_inputs():
            self._retire_finder()
            logger.warning(
                "these batches teach labels alone, so the model no longer finds aspects or opinions; "
                "`charas_fast.train` with `start_from` teaches both"
            )
        if self.training and not self._is_stamped:
            form, *reading = stamp_of(self.config)
            is_stale = self.classifier.finder is not None and not self.config.finds_aspects
            self.classifier.stamp.copy_(torch.tensor([form | _STALE_FINDER * is_stale, *reading]))
            self._is_stamped = True

    def _moves_finders_inputs(self) -> bool:
        learning = (name.split(".") for name, weights in self.named_parameters() if weights.requires_grad)
        return torch.is_grad_enabled() and any({"readout", "finder"}.isdisjoint(parts) for parts in learning)

    def _retire_finder(self) -> None:
        """It would read vectors that it never learnt from. Its weights stay, since an optimiser may hold them."""
        config = self.config
        config.finds_aspects = config.finds_opinions = config.finds_requests = self._is_stamped = False

    @torch.compiler.disable  # Text is no work for it, and it fails on NumPy's views of bytes.
    def read_plain(
        self, input_ids: Tensor, attention_mask: Tensor | None, token_type_ids: Tensor | None
    ) -> tuple[dict[str, Any], GivenRows]:
        """Internal: a plain tokenizer batch, laid out again as the processor would."""
        processor = self.processor()
        ids, padding = input_ids.cpu().numpy(), processor.planner.template.padding
        mask = ids != padding if attention_mask is None else attention_mask.bool().cpu().numpy()
        types = None if token_type_ids is None else token_type_ids.cpu().numpy()
        plans = processor.planner.plan_pieces(processor.planner.split_batch(ids, mask, types))
        batch = processor.arguments(processor.arrays(plans.packed), plans.kinds, input_ids.device)
        return batch, GivenRows(plans, ids, mask)

    def represent(self, input_ids: Tensor, layout: HeadInputs, token_type_ids: Tensor | None = None) -> Tensor:
        """Internal: each example's `u` (Eq. 10), `[examples, 3 * head_size]`."""
        self._admit(layout, input_ids)
        if self.training and self._moves_finders_inputs():  # The readout reads the same vectors.
            self.config.trained_on = []
        words, _ = self.encode_words(input_ids, layout, None, token_type_ids)
        return mean_over(self.classifier.fuse(words, layout), layout.a_words, layout.a_offsets)

    def encode_words(
        self,
        input_ids: Tensor,
        layout: HeadInputs,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        **options: Any,
    ) -> tuple[Tensor, BaseModelOutput]:
        """Internal: the word vectors `[words, D]`, each the mean of its pieces (Eq. 1), and the encoder's output.

        A packed encoder's output has all the pieces in one row.
        """
        if self.config.output_hidden_states and options.get("output_hidden_states") is None:
            options["output_hidden_states"] = True
        if self._may_pack(layout, attention_mask, options):
            states: Any = PackedEncoder(self.encoder)(input_ids, token_type_ids, layout)
            return mean_over(states, layout.pieces, layout.piece_offsets), BaseModelOutput(states[None])
        return self.encode_padded(input_ids, layout, attention_mask, token_type_ids, **options)

    def encode_padded(
        self,
        input_ids: Tensor,
        layout: HeadInputs,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        **options: Any,
    ) -> tuple[Tensor, BaseModelOutput]:
        """Internal: the same, by the encoder's own `forward`."""
        if token_type_ids is not None:
            options["token_type_ids"] = token_type_ids
        mask = layout.is_real().long() if attention_mask is None else attention_mask
        encoded = self.encoder(input_ids=input_ids, attention_mask=mask, return_dict=True, **options)
        states = encoded.last_hidden_state.flatten(0, 1)
        return mean_over(states, layout.slots[layout.pieces], layout.piece_offsets), encoded

    def _may_pack(self, layout: HeadInputs, attention_mask: Tensor | None, options: dict[str, Any]) -> bool:
        """Not if the caller gives or takes anything else that has a row for each text, or has changed the mask."""
        if torch.compiler.is_exporting():
            return False
        if layout.shape[0] != len(layout.row_offsets) - 1:  # A bucket's pieces are packed already.
            return True
        if torch.compiler.is_compiling() or why_padded(self.encoder):
            return False
        asked = [*options.values(), self.encoder.config.output_hidden_states]
        if not all(value is None or value is False for value in asked):
            return False
        return attention_mask is None or torch.equal(attention_mask.bool(), layout.is_real())

    def _read_stamp(self, _: Any) -> None:
        form, *reading = self.classifier.stamp.tolist()
        if form & _STALE_FINDER:
            self._retire_finder()
        adopt_stamp(self.config, [form & ~_STALE_FINDER, *reading])
        self.classifier.take_form(self.config)
        self._is_stamped = False

    def _init_weights(self, module: nn.Module) -> None:
        """The head's layers each know their own start; the encoder initialises itself."""
        if callable(reset := getattr(module, "reset_parameters", None)):
            reset()

    def _whole_loss(self, output: Any, labels: Tensor, layout: HeadInputs, num_examples: Tensor | int | None) -> Any:
        loss = label_loss(self.config, output.logits, labels.to(output.logits.device), num_examples)
        if layout.opinion_targets is not None:
            misses = opinion_loss(output.tag_logits, layout.opinion_targets)
        elif layout.aspect_tags is not None:
            misses = (
                self.tag_weight * cross_entropy(output.tag_logits.float(), layout.aspect_tags, reduction="none").sum()
            )
        else:
            return loss
        return loss + misses / (len(labels) if num_examples is None else num_examples)
