/** Each asks `ebb __complete` for the last word's candidates, and offers files if there is none. */
export const SCRIPTS = {
  bash: `_ebb() {
  local word words
  read -ra words <<<"\${COMP_LINE:0:COMP_POINT}"
  [[ \${COMP_LINE:COMP_POINT-1:1} == ' ' ]] && words+=('')
  COMPREPLY=()
  while IFS= read -r word; do
    COMPREPLY+=("\${word#*=}")
  done < <("$1" __complete -- "\${words[@]:1}" 2>/dev/null)
}
complete -o default -F _ebb ebb
`,
  zsh: `#compdef ebb
_ebb() {
  local -a found
  found=(\${(f)"$(\${words[1]} __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _ebb ]]; then
  _ebb "$@"
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
  compdef _ebb ebb
fi
`,
  fish: `function __ebb_complete
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    set -e words[1]
    set -l found (ebb __complete -- $words "$last" 2>/dev/null)
    if set -q found[1]
        printf '%s\\n' $found
    else
        __fish_complete_path "$last"
    end
end
complete -c ebb -f -a '(__ebb_complete)'
`,
};
