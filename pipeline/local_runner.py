"""The file that TFX's `--pipeline_path` names. KERAS_TRANSFORMER_CONFIG chooses the config."""

from pipeline.run_command import run

if __name__ == "__main__":
    run()
