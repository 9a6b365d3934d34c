fs = import('fs')

cmocka = dependency('cmocka', required: get_option('unit_tests'))
if cmocka.found()
  unit_dependencies = [cgperf_dependency, cmocka]
  unit_includes = include_directories('unit')
  unit_arguments = ['-Wno-unused-parameter'] # cmocka hands every test a state

  unit_support = []
  unit_support_sources = run_command(list_sources, 'unit-support', check: true).stdout().split()
  if unit_support_sources.length() > 0
    unit_support = static_library(
      'unit_support',
      unit_support_sources,
      c_args: unit_arguments,
      include_directories: unit_includes,
      dependencies: unit_dependencies,
      build_by_default: false,
    )
  endif

  foreach source : run_command(list_sources, 'unit', check: true).stdout().split()
    unit_test = executable(
      fs.stem(source),
      source,
      c_args: unit_arguments,
      include_directories: unit_includes,
      link_with: unit_support,
      dependencies: unit_dependencies,
      build_by_default: false,
    )
    test(fs.stem(source), unit_test, workdir: meson.project_source_root(), timeout: 120)
  endforeach
endif

# Without libFuzzer a target cannot be linked, but the linter still needs its compile command.
foreach source : run_command(list_sources, 'fuzz', check: true).stdout().split()
  build_target(
    fs.stem(source),
    source,
    target_type: get_option('fuzzers') ? 'executable' : 'static_library',
    c_args: '-Wno-missing-prototypes', # libFuzzer has no header for its entry points
    link_args: '-fsanitize=fuzzer',
    dependencies: cgperf_dependency,
    build_by_default: false,
  )
endforeach
