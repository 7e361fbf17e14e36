# conda env create -f environment.yml && conda activate padlib
name: padlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - ipywidgets>=8.1
  - jupyterlab>=4.2,<5
  - numpy>=1.26
  - pytest>=8.4
  - pip
  - pip:
      - --editable .[dev]  # this checkout, with nbgrader and the rest of what it and its tests need
