/** Refuses import cycles within a project. nx's module-boundary rule refuses those between projects. */
export default {
  forbidden: [
    {
      name: 'no-cycle-of-files',
      severity: 'error',
      from: { pathNot: '^(sim|e2e)/' },
      to: { circular: true },
    },
    // A service's folders are its Nest modules.
    {
      name: 'no-cycle-of-modules',
      severity: 'error',
      scope: 'folder',
      from: { path: '^apps/' },
      to: { circular: true },
    },
  ],
  options: {
    tsPreCompilationDeps: true,
    exclude: '\\.test\\.ts$',
    doNotFollow: 'node_modules',
  },
};
