// Decides which differences a run is to blame for. The kernel does not record who made a change.

/** @typedef {import('./state.js').Difference} Difference */
/** @typedef {Pick<import('./run.js').Run, 'folders' | 'cgroups' | 'otherPrograms'>} Evidence */

/** The sysctls that a node's programs write, each with the other programs that also do. kind's kubelets are such. */
const NODE_SYSCTLS = [
  {
    names:
      /^(vm\.(overcommit_memory|panic_on_oom)|kernel\.(panic|panic_on_oops|keys\.root_max(keys|bytes)))$/,
    alsoSetBy: /^(kubelet|kubelite|k3s|tuned)/,
  },
  {
    names:
      /^(kernel\.hostname|net\.(core\.rmem_max|nf_conntrack_max|netfilter\.nf_conntrack_(max|buckets|tcp_timeout_(established|close_wait))|ipv4\.(ip_forward|conf\.all\.(rp_filter|route_localnet))|ipv6\.conf\.all\.disable_ipv6))$/,
    alsoSetBy:
      /^(kubelet|kubelite|kube-proxy|k3s|tuned|dockerd|conmon|libvirtd|virtnetworkd|lxd|incusd|NetworkManager|systemd-network|dhclient|dhcpcd|tailscaled|openvpn)/,
  },
];

/** What the kernel loads by itself for the features that docs/reference/interoperability.md lists, and for bridges and VMs. */
const ON_DEMAND_MODULES =
  /^(nf_|nft_|nfnetlink|xt_|x_tables$|ip6?t_|ip6?_tables$|ip6?table_|ip_set|kvm|crc|libcrc|(lib)?(chacha|poly1305|curve25519|blake2s))|_diag$|^(overlay|veth|tun|bridge|stp|llc|loop|fuse|ext4|jbd2|mbcache|wireguard|(ip6_)?udp_tunnel|irqbypass)$/;

/** Those that a sandbox mounts anew for itself. */
const SYSTEM_MOUNTS =
  /^\/(proc(\/sys(\/net)?|\/meminfo|\/cpuinfo|\/sysrq-trigger)?|sys(\/fs\/cgroup)?|dev(\/pts|\/shm)?|run|usr)?$/;

/**
 * @param {Difference} difference
 * @param {Evidence} run
 * @returns {'run' | 'unknown' | 'expected'}
 */
export function blame({ kind, name, before, after }, { folders, cgroups, otherPrograms }) {
  const namesFolder = (/** @type {string} */ text) => [...folders].some((folder) => text.includes(folder));
  switch (kind) {
    case 'sysctl': {
      // It came or went with a module.
      if (before === undefined || after === undefined) return 'expected';
      const { alsoSetBy } = NODE_SYSCTLS.find(({ names }) => names.test(name)) ?? {};
      return alsoSetBy && ![...otherPrograms].some((program) => alsoSetBy.test(program)) ? 'run' : 'unknown';
    }
    case 'module':
      return after && ON_DEMAND_MODULES.test(name) ? 'expected' : 'unknown';
    case 'mount':
      return SYSTEM_MOUNTS.test(name) || (after && namesFolder(`${name} ${after}`)) ? 'run' : 'unknown';
    case 'cgroup':
      // A guest's second cgroup has a suffix.
      return after && [...cgroups].some((own) => `${name}/`.includes(`/${own}/`) || name.includes(`/${own}-`))
        ? 'run'
        : 'unknown';
    case 'loop device': {
      // The path of a guest's disk starts at its file system's root, so it may lack the folder. It has the guest's id.
      const guest = /([0-9a-f]{12})\/private\//.exec(after ?? '')?.[1];
      return after && (namesFolder(after) || cgroups.has(`sandbox-${guest}`)) ? 'run' : 'unknown';
    }
  }
}
