"""transformers' Trainer on a small BERT, with its default dropout, gradient accumulation and a safetensors file."""

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

torch.manual_seed(0)
config = BertConfig(vocab_size=60, hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=64)
rows = [{"input_ids": ids, "labels": (ids[:4].sum() > 118).long()} for ids in torch.randint(60, (512, 12))]
arguments = TrainingArguments(
    "out", max_steps=200, learning_rate=2e-3, gradient_accumulation_steps=2, torch_compile=True, use_cpu=True
)
Trainer(BertForSequenceClassification(config), arguments, train_dataset=rows).train()
