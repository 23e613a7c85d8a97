# R for the mirt backend, the R reference and their tests. `python tests/run.py` creates it by itself.
name: dif-anchor
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - geckodriver  # drives Firefox in the tests of the report
  - rpy2>=3.6
  - r-base=4.5
  - r-mirt>=1.46
  - r-ckmeans.1d.dp
  - r-jsonlite
  - r-survey  # checks the design-based errors
  - r-reticulate  # runs the manual's example of calling the package from R
  - r-psych  # holds the bfi data
  - r-lavaan  # checks the linear model
  - r-tam  # holds the FIMS data
  - r-sirt  # holds the PIRLS data
