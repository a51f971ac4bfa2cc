"""A project file: the options that a team would otherwise repeat in every command."""

from pydantic import Field, StrictBool

from selbuild.model.build import Target
from selbuild.model.frozen import Frozen, Listed
from selbuild.model.names import Name
from selbuild.model.policy import Count, Version

Names = Listed[tuple[Name, ...]]


class Project(Frozen):
    """selbuild.yaml. Each key is an option, with underscores; paths count from this file."""

    version: Version = Field(default=1, description="The version of this format.")
    inputs: Names = Field(default=(), description="Models, selectors, folders, globs and @lists.")
    exclude: Names = Field(default=(), description="Paths and globs to leave out of the folders.")
    keep: Names = Field(default=(), description="Operators and backends, for later models.")
    output: Name | None = Field(default=None, description="The folder that emit writes.")
    target: Target | None = Field(default=None, description="The runtime.")
    against: Names = Field(
        default=(), description="The builds that must run the models. The default is `output`."
    )
    policy: Names = Field(default=(), description="Policies for check and size.")
    kernels: Names = Field(default=(), description="Kernel libraries, by name or by file.")
    links: Names = Field(default=(), description="Backends and libraries that the app links.")
    runtime_src: Name | None = Field(default=None, description="Your ExecuTorch checkout.")
    release: Name | None = Field(default=None, description="The ExecuTorch release, such as 1.5.")
    aten: Name | None = Field(default=None, description="ATen's native_functions.yaml, or none.")
    derivatives: Name | None = Field(default=None, description="A derivatives.yaml, or installed.")
    extra_kernels: Count | None = Field(
        default=None, description="How many kernels the app registers outside its libraries."
    )
    depfile: Name | None = Field(default=None, description="Where emit lists all that it read.")
    strict: StrictBool = Field(default=False, description="Exit with 1 on a warning.")
