# What every command has.
defaults:
  - logger: none
  - _self_
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
backend: auto  # native or xla sets both of the next two, unless they are set themselves
brain_kernel: auto  # native, xla, cuda or cuda_on_host; auto is native on a CPU and cuda on a GPU
physics: auto  # mujoco, mjx or warp; auto is mujoco on a CPU, and on a GPU warp if it is installed
chunk: null  # flies run at once on a device; null fits them to cores and memory
out: outputs/${flyloop_run:${now:%Y-%m-%d_%H-%M-%S_%f}}  # under Slurm, named after the job
resume: null  # true finishes a stopped run in out; null does so in a job that Slurm has requeued
require_evidence: null  # measured or engineered: refuse a run that leans on a weaker link

hydra:
  job:
    name: flyloop
  # Hydra itself writes nothing for a single run, so it can't touch a finished folder.
  output_subdir: null
  run:
    dir: .
  callbacks:
    guard_sweep_folder:
      _target_: configs.sweep_folder.GuardSweepFolder
  sweep:
    dir: ${out}
