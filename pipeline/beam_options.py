"""The options that every Beam component gets, and checking those that a config adds."""

from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.runners import create_runner
from apache_beam.runners.portability.portable_runner import PortableRunner

from keras_transformer.config.settings import PipelineSettings
from keras_transformer.errors import InputError, first_line

BEAM_OPTIONS = (
    # Beam's default would first download the Prism runner.
    "--runner=FnApiRunner",
    # No container starts. Without an image named, TFX packages itself for each Beam component.
    "--sdk_container_image=unused",
)


def require_known_beam_options(settings: PipelineSettings, where: str = "[pipeline]") -> None:
    """Beam would discard one that it does not know, and say so only in the log."""
    for own in ([], *settings.component_beam_options.values()):
        options = PipelineOptions([*BEAM_OPTIONS, *settings.beam_options, *own])
        try:  # Importing a runner adds its options.
            runner = create_runner(options.view_as(StandardOptions).runner)
        except (ValueError, ImportError) as error:
            raise InputError(f"{where}: Beam has no such runner: {first_line(error)}") from None
        given = options.get_all_options(retain_unknown_options=True)
        for name in sorted(given.keys() - options.get_all_options().keys()):
            if not isinstance(runner, PortableRunner):  # Its server may know more of them.
                raise InputError(f"{where}: Beam has no option --{name}.")
