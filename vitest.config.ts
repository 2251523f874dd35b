import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // Most of a test's time is spent waiting on Lark's pacing, not on a core.
    maxWorkers: 4,
    // No test mocks a module, so files can share what a worker has loaded.
    isolate: false,
    silent: "passed-only",
    projects: [
      {
        extends: true,
        test: { name: "main", include: ["test/**/*.test.ts"], exclude: ["test/interop/**"], testTimeout: 120_000 },
      },
      {
        extends: true,
        test: { name: "interop", include: ["test/interop/**/*.test.ts"], testTimeout: 180_000, hookTimeout: 180_000 },
      },
    ],
  },
});
