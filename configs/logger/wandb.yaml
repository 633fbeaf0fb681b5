name: wandb
project: flyloop
entity: null
mode: null  # online or offline; null leaves it to WANDB_MODE
