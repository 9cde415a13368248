"""What the commands other than `check` do: infer, propose, diff, sample, synth and replay."""
