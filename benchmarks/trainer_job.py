"""Trains a small BERT on random tokens with the Transformers Trainer, with workers, evaluations and checkpoints."""

import os
import tempfile

os.environ["HF_HUB_OFFLINE"] = "1"
import torch  # noqa: E402
from transformers import BertConfig, BertForMaskedLM, Trainer, TrainingArguments  # noqa: E402

WORDS, LENGTH, BATCH, STEPS = 2000, 64, 16, 300


def rows(count: int) -> list[dict[str, torch.Tensor]]:
    return [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(WORDS, (count, LENGTH))]


torch.manual_seed(0)
shape = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 256}
model = BertForMaskedLM(BertConfig(vocab_size=WORDS, max_position_embeddings=LENGTH, **shape))
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        num_train_epochs=1,
        per_device_train_batch_size=BATCH,
        eval_strategy="steps",
        eval_steps=50,
        save_steps=100,
        dataloader_num_workers=1,
        report_to=[],
        disable_tqdm=True,
        use_cpu=True,
    )
    Trainer(model, arguments, train_dataset=rows(BATCH * STEPS), eval_dataset=rows(64)).train()
