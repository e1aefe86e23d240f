workspace(name = "tf_roiops")

load("//bazel:configure.bzl", "configure")
load("//bazel:offline.bzl", "stand_in_for_downloaded_rules")

stand_in_for_downloaded_rules()

configure(name = "local_config")
