/* Prints the process's thread count as two libraries come, run and go. Each negates a long vector. */
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "first.h"

#define REQUIRE(test) do if (!(test)) { printf("failed at line %d\n", __LINE__); exit(1); } while (0)

enum { LENGTH = 1 << 20, THREADS = 4 };

typedef struct {
  void *library;
  loopweave_model *model;
  __typeof__(first_run) *run;
  __typeof__(first_destroy) *destroy;
} Saved;

static void print_threads(void) {
  usleep(50000); /* A thread that was joined is still listed for a moment. */
  DIR *tasks = opendir("/proc/self/task");
  int count = 0;
  for (struct dirent *entry; (entry = readdir(tasks));) count += entry->d_name[0] != '.';
  closedir(tasks);
  printf("%d ", count);
}

static Saved load(const char *path) {
  Saved saved = {dlopen(path, RTLD_NOW), NULL, NULL, NULL};
  REQUIRE(saved.library);
  __typeof__(first_create) *create = dlsym(saved.library, "first_create");
  saved.run = dlsym(saved.library, "first_run");
  saved.destroy = dlsym(saved.library, "first_destroy");
  REQUIRE(create(THREADS, &saved.model, NULL) == LOOPWEAVE_OK);
  return saved;
}

static void run(Saved saved) {
  static float x[LENGTH] = {[LENGTH - 1] = 7};
  int64_t shape[] = {LENGTH};
  DLTensor input = {x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0};
  DLManagedTensor *output;
  REQUIRE(saved.run(saved.model, &input, &output, NULL) == LOOPWEAVE_OK);
  REQUIRE(((float *)output->dl_tensor.data)[LENGTH - 1] == -7);
  output->deleter(output);
  print_threads();
}

static void unload(Saved saved, const char *path) {
  saved.destroy(saved.model);
  dlclose(saved.library);
  REQUIRE(!dlopen(path, RTLD_NOW | RTLD_NOLOAD));
  print_threads();
}

int main(void) {
  Saved first = load("./first.so"), second = load("./second.so");
  run(first);
  run(second);
  unload(first, "./first.so");
  run(second);
  unload(second, "./second.so");
  return 0;
}
