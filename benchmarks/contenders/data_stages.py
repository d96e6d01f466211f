"""`keras-transformer run`, ending after Tokenize."""

import click

from keras_transformer.cli.options import Command, job_options, pass_job
from keras_transformer.cli.screen import open_screen
from keras_transformer.stages.job import Job


@click.command(cls=Command, params=job_options())
@pass_job
def main(job: Job) -> None:
    with open_screen(job.workdir.log) as screen:
        from tfx.dsl.compiler.compiler import Compiler

        from pipeline.runner import StagedRunner, local_pipeline

        compiled = Compiler().compile(local_pipeline(job))
        names = [node.pipeline_node.node_info.id for node in compiled.nodes]
        del compiled.nodes[names.index("Tokenize") + 1 :]
        StagedRunner(job.workdir, screen).run_with_ir(compiled)


if __name__ == "__main__":
    main()
