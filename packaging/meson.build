# The pages and completions come from the program's own option tables, so the generator is built
# for the same machine as the program.
if meson.can_run_host_binaries()
  generate = executable('generate', 'generate.c', dependencies: cgperf_dependency)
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
