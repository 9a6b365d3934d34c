# The pages and completions come from the program's own option tables, so the generator is built
# for the same machine as the program.
if meson.can_run_host_binaries()
  generate = executable(
    'generate',
    'generate.c',
    link_whole: cgperf_library,
    link_args: ['-Wl,--warn-unresolved-symbols', '-fuse-ld=gold'],
    include_directories: includes,
    dependencies: dependencies,
  )
  custom_target(
    'manual',
    output: ['man1', 'cgperf', '_cgperf'],
    command: [generate, '@OUTPUT@'],
    install: true,
    install_dir: [
      get_option('mandir'),
      get_option('datadir') / 'bash-completion/completions',
      get_option('zsh_completion_dir'),
    ],
  )
else
  warning('No man pages or completions: the cross file names no exe_wrapper to run their generator.')
endif
