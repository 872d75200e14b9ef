import { GUEST } from './layout';

const SOCKET = `${GUEST.run}/cni.sock`;

/** A CNI plug-in that forwards ADD to the agent. The agent frees addresses by itself, so DEL and CHECK do nothing. */
export const CNI_PLUGIN = {
  name: 'ebbtide',
  socket: SOCKET,
  script: `#!/bin/sh
case $CNI_COMMAND in
ADD)
  reply=$(curl -q --silent --write-out '%{http_code}' --noproxy '*' --unix-socket ${SOCKET} \\
    --header "cni-args: $CNI_ARGS" --data-binary @- http://agent/add) ||
    reply='{"code":11,"msg":"The node agent does not answer."}503'
  printf %s "\${reply%???}"
  [ "\${reply%200}" != "$reply" ] ;;
VERSION) echo '{"cniVersion":"1.0.0","supportedVersions":["1.0.0"]}' ;;
*) cat >/dev/null ;;
esac
`,
} as const;
