import * as fs from 'node:fs';
import { basename, dirname, join } from 'node:path';

const LINK = /\]\(<?([^)\s>]+)|^ *\[[^\]]+\]: +(\S+)|\b(?:src|href|srcset)="([^"\s]+)/gm;

/** @param {string} file */
function withoutCodeBlocks(file) {
  return fs.readFileSync(file, 'utf8').replace(/^ *(`{3,}).*?^ *\1/gms, '');
}

/**
 * The anchors of a file's headings, as GitHub generates them.
 * @param {string} file
 */
function anchorsOf(file) {
  const text = withoutCodeBlocks(file);
  const anchors = new Set([...text.matchAll(/<a (?:id|name)="([^"]+)"/g)].map(([, id]) => id));
  for (const [, title = ''] of text.matchAll(/^#+ +(.*)/gm)) {
    const slug = title
      .replace(/\]\(.*?\)/g, '')
      .toLowerCase()
      .replace(/[^-\p{L}\p{N}_ ]/gu, '')
      .replaceAll(' ', '-');
    let anchor = slug;
    for (let count = 1; anchors.has(anchor); count++) anchor = `${slug}-${count}`;
    anchors.add(anchor);
  }
  return anchors;
}

/**
 * Links to other sites are not followed.
 * @param {string} root
 * @returns {string[]} a sentence for each link in a Markdown file that leads to no file or heading
 */
export function brokenLinks(root) {
  const files = fs.globSync('**/*.md', {
    cwd: root,
    exclude: (path) => ['node_modules', 'dist'].includes(basename(path)),
  });
  return files.sort().flatMap((file) =>
    [
      ...withoutCodeBlocks(join(root, file))
        .replace(/`[^`\n]*`/g, '')
        .matchAll(LINK),
    ].flatMap(([, ...found]) => {
      const link = found.find(Boolean) ?? '';
      if (/^[a-z]+:/.test(link)) return [];
      const [path, anchor] = link.split('#').map(decodeURIComponent);
      const target = path ? join(root, path.startsWith('/') ? '' : dirname(file), path) : join(root, file);
      if (!fs.existsSync(target)) return [`${file} links to ${link}, which is no file.`];
      return anchor && target.endsWith('.md') && !anchorsOf(target).has(anchor)
        ? [`${file} links to ${link}, which is no heading.`]
        : [];
    }),
  );
}
