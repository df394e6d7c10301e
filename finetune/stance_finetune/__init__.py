"""The LoRA trainer behind `stance finetune`."""
