export interface UnitSpec {
  /** The program and its arguments. */
  command: string[];
  stateDir: string;
  /** Where the bidder keeps the image that it builds. */
  cacheDir: string;
}

export function unitFor({ command, stateDir, cacheDir }: UnitSpec): string {
  // systemd expands variables in a command's arguments, and not in its program.
  const words = command.map((word, index) => quote(index === 0 ? word : word.split('$').join('$$')));
  return `[Unit]
Description=Ebbtide bidder
Wants=network-online.target
After=network-online.target time-sync.target
RequiresMountsFor=${quote(stateDir)}
StartLimitIntervalSec=0

[Service]
Type=exec
ExecStart=${words.join(' ')}
Environment=${quote(`EBB_CACHE_DIR=${cacheDir}`)}
# \`ebb bidder stop\` makes the bidder exit with status 0, and it must then stay stopped.
Restart=on-failure
RestartSec=30
# Guests outlive the bidder, and its next start adopts them. So only the bidder's own process is stopped. Don't add
# PrivateTmp= or Protect…= settings, which would hide one start's mounts from the next.
KillMode=process
OOMPolicy=continue
# The bidder makes cgroups for its guests, and their processes must not count against a limit of this unit.
Delegate=yes
TasksMax=infinity

[Install]
WantedBy=multi-user.target
`;
}

/** Writes one word as systemd reads it. */
function quote(word: string): string {
  if (/\p{Cc}/u.test(word))
    throw new Error("A path with a control character can't be used in a systemd unit.");
  return /^[\w/.=:@+-]+$/.test(word) ? word : `"${word.replace(/["\\]/g, '\\$&').replaceAll('%', '%%')}"`;
}
