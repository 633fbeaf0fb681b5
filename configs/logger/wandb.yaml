name: wandb
project: flyloop
entity: null
mode: null  # online or offline; null leaves it to WANDB_MODE
group: null  # null groups the jobs of a sweep
patience_s: 90  # How long to wait for the server, at the start and at the end of a run.
