typedef struct {
  void (*kernel)(void **parameters);
  void (*poison_shared_memory)(void);
  void **parameters;
  unsigned size[3], block[3], dynamic_shared_bytes;
  int reversed;
} Grid;

typedef enum { FINISHED, DEADLOCKED, FAULTED, MISALIGNED } Outcome;

Outcome run_grid(const Grid *grid);
