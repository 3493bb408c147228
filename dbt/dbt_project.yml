name: scd2
version: 1.1.1
config-version: 2
require-dbt-version: [">=1.9.0", "<2.0.0"]
macro-paths: [macros]
