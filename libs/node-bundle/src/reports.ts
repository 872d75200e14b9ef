import { shellQuote } from '@ebbtide/processes';
import { AGENT_LOG } from '@ebbtide/sdk';
import { BIDDER, GUEST, type BootInfo } from './layout';

// A guest that can't run the node agent reports why from the shell. The user data is public, so each report carries a
// workload token, which only the contract's guest can get.

const LOG_INTERVAL_SECONDS = 10;

/** The command that calls one of the gateway's routes for guests. */
export function curlToGateway({ gateway, ca }: Pick<BootInfo, 'gateway' | 'ca'>, route: string): string {
  const url = shellQuote(`${gateway}/v1/nodes/${route}`);
  return `curl -fsS --connect-timeout 10 ${ca ? `--cacert ${GUEST.gatewayCa} ` : ''}${url}`;
}

/**
 * Defines `token`, which does what the agent's `workloadToken` does. Not every image has a JSON parser. The accept file
 * quotes this script, but with its quotation marks escaped, so `field` finds nothing there.
 */
function tokenScript(audience: string): string {
  return String.raw`field() { grep -o "\"$1\": *\"[^\"]*\"" | head -n 1 | cut -d '"' -f 4; }
accepted() { field $1 <${BIDDER.acceptFile}; }
author() { grep -o "at://[^/\"]*/com.publicdomainrelay.temp.market.$1/" ${BIDDER.acceptFile} | grep did: | head -n 1 | cut -d / -f 3 | sed 's/.*://'; }
token() {
  aud=${shellQuote(audience)}
  case $(accepted to_issue) in
  ${BIDDER.openBao}) timeout ${BIDDER.tokenSeconds} ${BIDDER.loginScript} token "$aud"; return ;;
  ${BIDDER.preissued}) cat "$(accepted token_path)"; return ;;
  esac
  actx=$(accepted actx); [ -n "$actx" ] || actx=$(author bid)
  sub=$(accepted subject | sed "s|{actx}|$actx|g; s|{did-plc-key}|$(author accept)|g; s|{role}|$(accepted role)|g")
  ${postJson('$(cat "$(accepted token_path)")', '{"aud":"%s","sub":"%s","ttl":300}', '"$aud" "$sub"', 'curl -fsS "$(cat "$(accepted url_path)")$(accepted url_route)"')} | field token
}`;
}

function postJson(bearer: string, format: string, values: string, curl: string): string {
  const headers = `-H "authorization: Bearer ${bearer}" -H 'content-type: application/json'`;
  return `printf '${format}' ${values} | ${curl} -m ${BIDDER.tokenSeconds} ${headers} -d @-`;
}

/** Defines `report_architecture NAME` and `report_log`. The latter is silent, so that it does not fill the log. */
export function reportScript(boot: BootInfo): string {
  const report = (route: string, fields: string, values: string): string =>
    `[ -f ${BIDDER.acceptFile} ] && bearer=$(token) && [ -n "$bearer" ] &&
    ${postJson('$bearer', `{"claimUid":"%s",${fields}}`, `${shellQuote(boot.claimUid)} ${values}`, curlToGateway(boot, route))} >/dev/null`;
  const lines = String.raw`"$(tail -n 5 ${GUEST.agentLog} | tr -cd '\n -~' | tr -d '"\\' | sed 's/^/boot: /' | cut -c -${AGENT_LOG.lineLength} | sed 's/.*/"&"/' | paste -sd ,)"`;
  return `${tokenScript(boot.audience)}
report_architecture() {
  ${report('unsupported-architecture', '"architecture":"%s"', '"$1"')}
}
reported=0
report_log() {
  [ $(($(date +%s) - reported)) -ge ${LOG_INTERVAL_SECONDS} ] || return
  ${report('log', '"lines":[%s]', lines)}
  reported=$(date +%s)
} 2>/dev/null`;
}

/** A guest of another architecture than the bundle's downloads nothing. It reports that, and waits to be released. */
export function architectureScript(architecture: string): string {
  return `arch=$(uname -m | sed 's/^x86_64$/amd64/; s/^aarch64$/arm64/')
if [ "$arch" != ${architecture} ]; then
  echo "This guest is $arch, and the node bundle is built for ${architecture}."
  until report_architecture "$arch"; do sleep 3; done
  exec sleep infinity
fi`;
}
