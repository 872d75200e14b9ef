import type { ReactNode } from 'react';
import { Command } from '../parts/copy';
import { Card } from '../parts/layout';
import { linkTo } from '../route';

const SERVER =
  "sh -c 'trap exit TERM; mkdir /www; echo Hello >/www/index.html; httpd -f -p 8080 -h /www & wait'";
const APPLICATION = [
  `kubectl create deployment hello --image busybox -- \\\n  ${SERVER}`,
  'kubectl expose deployment hello --port 8080',
  "kubectl create ingress hello --rule '/*=hello:8080'",
].join('\n');

/** What an empty cluster's owner does next. */
export function FirstCommands({ name }: { name: string }): ReactNode {
  return (
    <Card title="Run your first application">
      <ol className="commands">
        <li>
          <p>
            <a href={linkTo('clusters', name, 'access')}>Download a kubeconfig</a>, and point kubectl at it.
            With <code>ebb</code>, run <code>ebb kubeconfig {name} --merge</code> instead.
          </p>
          <Command subject="the kubeconfig command">{`export KUBECONFIG=~/Downloads/${name}.kubeconfig`}</Command>
        </li>
        <li>
          <p>Start a web server. A node is rented for it, and its public address appears on this page.</p>
          <Command subject="the application's commands">{APPLICATION}</Command>
          <small>
            On a local stack that can't pull images, use <code>ebbtide.local/busybox:1</code>.
          </small>
        </li>
      </ol>
    </Card>
  );
}
