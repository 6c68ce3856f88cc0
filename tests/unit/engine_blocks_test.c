/* The tree's blocks against a plain array, and how full they are. WIDEFS_SEED picks other work. */
#include "store/engine/lmdb/tree_records.h"
#include "tests/unit/engine_lmdb_support.h"

enum {
    KEY_COUNT = 40000,
    GROUP_SIZE = 2500,
    NOISE_SIZE = 16 << 10,
    PAGE = 4096,
    VICTIM = KEY_COUNT / 2 + 1000,
    ROUNDS = 12,
    STEPS = 60,
    VALUE_SIZE = 90,
    /* What an entry with a value of that size takes in a block. */
    ENTRY_SIZE = VALUE_SIZE + 2 + BLOCK_ENTRY_OVERHEAD,
};

/* Values are pieces of the noise. */
typedef struct {
    bool exists;
    uint32_t offset;
    uint32_t size;
} Entry;

typedef struct {
    char *path;
    File directory;
    Tree *tree;
    TreeTxn *txn;
    Error error;
    GRand *random;
    bool has_long_keys;
    uint8_t noise[NOISE_SIZE];
    Entry entries[KEY_COUNT];
} Model;

static int draw(const Model *model, int limit) {
    return g_rand_int_range(model->random, 0, limit);
}

/* Each group of keys has a prefix of its own length, and a few keys are too long for a block. */
static Bytes key_of(const Model *model, int index, Key *key) {
    static const size_t PADDINGS[] = {0, 7, 240, 30};
    int group = index / GROUP_SIZE;
    size_t padding = model->has_long_keys ? PADDINGS[group % 4] : 0;
    memset(key->data, 'p', sizeof key->data);
    key->data[0] = SPACE_ROWS;
    key->data[1] = (uint8_t)group;
    key->data[padding + 2] = (uint8_t)(index >> 8);
    key->data[padding + 3] = (uint8_t)index;
    key->size = padding + 4;
    if (model->has_long_keys) {
        key->size = index % 997 == 0 ? KEY_MAX_SIZE : key->size + (size_t)(index % 13);
    }
    return key_bytes(key);
}

static Bytes value_of(const Model *model, int index) {
    return bytes_of(model->noise + model->entries[index].offset, model->entries[index].size);
}

static void begin(Model *model, bool is_bulk) {
    model->txn = tree_begin_write(model->tree, &model->error);
    if (is_bulk) {
        tree_limit_memory(model->txn);
    }
}

static void commit(Model *model) {
    tree_commit(model->txn, &(Checkpoint){0}, &model->error);
    tree_end(g_steal_pointer(&model->txn));
    assert_no_error(&model->error);
}

/* A size below 0 deletes. */
static void write_entry(Model *model, int index, int size) {
    model->entries[index] =
        (Entry){size >= 0, (uint32_t)draw(model, NOISE_SIZE / 2), (uint32_t)MAX(size, 0)};
    Key key;
    Bytes value = value_of(model, index);
    tree_write(model->txn, key_of(model, index, &key), size >= 0 ? &value : NULL, &model->error);
}

/* As format 1 has them. */
static void write_singles(Model *model, int first, int end) {
    for (int index = first; index < end; index += 2) {
        Key key;
        model->entries[index] =
            (Entry){true, (uint32_t)draw(model, 999), (uint32_t)draw(model, 99)};
        assert_int_equal(records_put(model->txn, key_of(model, index, &key), value_of(model, index),
                                     KIND_SINGLE),
                         MDB_SUCCESS);
    }
}

static void check_get(Model *model, TreeTxn *txn, int index) {
    Key key;
    Bytes value;
    bool is_found = tree_get(txn, key_of(model, index, &key), &value, &model->error);
    assert_no_error(&model->error);
    assert_int_equal(is_found, model->entries[index].exists);
    if (is_found) {
        assert_bytes_equal(value, value_of(model, index));
    }
}

static int draw_size(const Model *model, int usual) {
    return draw(model, 300) == 0 ? draw(model, NOISE_SIZE / 2) : draw(model, usual);
}

static int draw_usual_size(const Model *model) {
    static const int SIZES[] = {1, 10, 100, 100, 700, 2200};
    return SIZES[draw(model, G_N_ELEMENTS(SIZES))];
}

/* Scans the keys from `first` up to `end`. Before one step in `write_odds` it writes nearby. */
static void check_scan(Model *model, TreeTxn *txn, int first, int end, bool reverse,
                       int write_odds) {
    KeyRange range = {.reverse = reverse};
    key_of(model, first, &range.low);
    if (end < KEY_COUNT) {
        key_of(model, end, &range.high);
    }
    TreeCursor *cursor = tree_cursor_open(txn, &range, &model->error);
    Bytes key;
    Bytes value;
    for (int i = first; i < end; i++) {
        int index = reverse ? first + end - 1 - i : i;
        if (!model->entries[index].exists) {
            continue;
        }
        Key expected;
        assert_true(tree_cursor_step(cursor, &key, &value, &model->error));
        assert_bytes_equal(key, key_of(model, index, &expected));
        assert_bytes_equal(value, value_of(model, index));
        if (write_odds > 0 && draw(model, write_odds) == 0) {
            int near = draw(model, 2) == 0 ? index : index + draw(model, 101) - 50;
            write_entry(model, CLAMP(near, 0, KEY_COUNT - 1), draw_size(model, 200) - 70);
        }
    }
    assert_false(tree_cursor_step(cursor, &key, &value, &model->error));
    assert_no_error(&model->error);
    tree_cursor_close(cursor);
}

static void check_all(Model *model) {
    TreeTxn *reader = tree_begin_read(model->tree, &model->error);
    check_scan(model, reader, 0, KEY_COUNT, draw(model, 2) == 0, 0);
    for (int i = 0; i < 500; i++) {
        check_get(model, reader, draw(model, KEY_COUNT));
    }
    tree_verify(reader, NULL, &model->error);
    tree_end(reader);
    assert_no_error(&model->error);
}

static void take_step(Model *model) {
    static const int STRIDES[] = {1, 1, 1, 3, 50, KEY_COUNT - 1, 7919};
    int first = draw(model, KEY_COUNT);
    int length = 1 + draw(model, draw(model, 3) == 0 ? 3000 : 40);
    int stride = STRIDES[draw(model, G_N_ELEMENTS(STRIDES))];
    int usual = draw_usual_size(model);
    int kind = draw(model, 4);
    if (kind == 0) {
        check_scan(model, model->txn, first, MIN(first + length, KEY_COUNT), draw(model, 2) == 0,
                   draw(model, 8));
        return;
    }
    for (int i = 0; i < length; i++) {
        int index = (first + i * stride) % KEY_COUNT;
        write_entry(model, index, kind == 1 ? -1 : draw_size(model, usual));
        check_get(model, model->txn, (index + KEY_COUNT - 30 + draw(model, 60)) % KEY_COUNT);
    }
}

static void random_work_agrees_with_a_model(void **state) {
    Model *model = *state;
    model->has_long_keys = true;
    begin(model, true);
    write_singles(model, KEY_COUNT / 4, KEY_COUNT / 2);
    commit(model);
    for (int round = 0; round < ROUNDS; round++) {
        begin(model, draw(model, 3) > 0);
        for (int step = 0; step < STEPS; step++) {
            take_step(model);
        }
        check_scan(model, model->txn, 0, KEY_COUNT, draw(model, 2) == 0, 0);
        commit(model);
        check_all(model);
    }
}

/* How much of the pages in use the entries take, in percent. */
static void assert_fill(Model *model, uint64_t least) {
    check_all(model);
    uint64_t bytes = 0;
    for (int i = 0; i < KEY_COUNT; i++) {
        bytes += model->entries[i].exists ? ENTRY_SIZE - VALUE_SIZE + model->entries[i].size : 0;
    }
    assert_in_range(100 * bytes / tree_size(model->tree).used_bytes, least, 100);
}

static void write_run(Model *model, int first, int end, int stride, int size) {
    begin(model, true);
    for (int index = first; index < end; index += stride) {
        write_entry(model, index, size);
    }
    commit(model);
}

static void writes_in_key_order_fill_their_pages(void **state) {
    Model *model = *state;
    write_run(model, KEY_COUNT / 2, KEY_COUNT, 2, VALUE_SIZE);
    write_run(model, 0, KEY_COUNT / 2, 2, VALUE_SIZE);
    assert_fill(model, 93);
    write_run(model, 1, KEY_COUNT, 2, VALUE_SIZE);
    assert_fill(model, 93);
    write_run(model, 0, KEY_COUNT, 3, VALUE_SIZE + 20);
    assert_fill(model, 93);
    write_run(model, 0, KEY_COUNT, 2, -1);
    assert_fill(model, 90);
}

static void flushes_in_key_order_fill_their_pages(void **state) {
    Model *model = *state;
    write_run(model, KEY_COUNT - 1, KEY_COUNT, 1, VALUE_SIZE);
    for (int index = 0; index < KEY_COUNT / 4;) {
        begin(model, false);
        for (int end = index + 100; index < end; index++) {
            write_entry(model, index, VALUE_SIZE);
        }
        commit(model);
    }
    assert_fill(model, 88);
}

static void write_at_random(Model *model, int count, int size) {
    begin(model, false);
    for (int i = 0; i < count; i++) {
        write_entry(model, draw(model, KEY_COUNT), size);
    }
    commit(model);
}

static void writes_at_random_leave_pages_fairly_full(void **state) {
    Model *model = *state;
    write_at_random(model, KEY_COUNT, VALUE_SIZE);
    assert_fill(model, 60);
    write_at_random(model, 2 * KEY_COUNT, -1);
    assert_fill(model, 45);
}

typedef void Spoiler(GString *file, size_t mark);

static void spoil_byte(GString *file, size_t mark) {
    file->str[mark] = '!';
}

static void spoil_page(GString *file, size_t mark) {
    memset(file->str + mark / PAGE * PAGE, 0, PAGE);
}

/* Makes the leaf name a page outside the file as the place of the marked block. */
static void spoil_page_number(GString *file, size_t mark) {
    size_t number = mark / PAGE;
    for (size_t offset = (size_t)META_PAGES * PAGE; offset < file->len; offset += PAGE) {
        const Page *page = (const void *)(file->str + offset);
        for (size_t i = 0; !page_is_branch(page) && i < page_entry_count(page); i++) {
            uint8_t *value = (uint8_t *)page_key(page, i).data + page_key(page, i).size;
            if (memcmp(value, &number, sizeof number) == 0) {
                memset(value, 1, sizeof(uint32_t));
            }
        }
    }
}

/* Every second key exists. The victim's block is damaged, and a large value follows that block. */
static void damage_victim(Model *model, Spoiler *spoil) {
    Bytes mark = bytes_of_text("spoil this");
    Key key;
    begin(model, true);
    for (int index = 0; index < KEY_COUNT; index += 2) {
        write_entry(model, index, index == VICTIM - 60 || index == VICTIM + 10 ? 3000 : VALUE_SIZE);
        if (index == VICTIM) {
            tree_write(model->txn, key_of(model, index, &key), &mark, &model->error);
        }
    }
    commit(model);
    tree_close(model->tree);
    EngineFixture files = {.directory = model->path};
    g_autoptr(GString) file = store_file_read(&files, TREE_FILE_NAME);
    spoil(file, (size_t)((char *)memmem(file->str, file->len, mark.data, mark.size) - file->str));
    store_file_write(&files, TREE_FILE_NAME, bytes_of_buffer(file));
    model->tree = tree_open(&model->directory, TREE_WRITE, &(Checkpoint){0}, &model->error);
}

/*
 * A record in front of a damaged block would make the keys before it look absent. And whatever a
 * reader allows into the log, a flush must be able to store.
 */
static void write_around_damage(Model *model, Spoiler *spoil) {
    damage_victim(model, spoil);
    TreeTxn *reader = tree_begin_read(model->tree, &model->error);
    begin(model, false);
    Key key;
    int refusals = 0;
    for (int index = VICTIM - 300; index < VICTIM + 300; index++) {
        if (tree_check_writable(reader, key_of(model, index, &key), &(Error){0})) {
            write_entry(model, index, index % 16 == 1 ? 1 : -1);
        } else {
            refusals++;
        }
    }
    tree_end(reader);
    commit(model);
    assert_in_range(refusals, 2, 2 * BLOCK_MAX_SIZE / ENTRY_SIZE + 4);

    reader = tree_begin_read(model->tree, &model->error);
    for (int index = VICTIM - 400; index < VICTIM + 400; index++) {
        Bytes value;
        Error error = {0};
        bool is_found = tree_get(reader, key_of(model, index, &key), &value, &error);
        assert_true(error.code == EIO || is_found == model->entries[index].exists);
        assert_true(error.code == EIO || index != VICTIM);
    }
    tree_end(reader);
}

static void no_write_hides_a_block_with_a_bad_byte(void **state) {
    write_around_damage(*state, spoil_byte);
}

static void no_write_hides_a_lost_block(void **state) {
    write_around_damage(*state, spoil_page);
}

static void no_write_hides_a_block_that_its_leaf_has_lost(void **state) {
    write_around_damage(*state, spoil_page_number);
}

static int set_up(void **state) {
    Model *model = g_new0(Model, 1);
    const char *seed = g_getenv("WIDEFS_SEED");
    model->random = g_rand_new_with_seed(seed != NULL ? (guint32)strtoul(seed, NULL, 10) : 1);
    for (size_t i = 0; i < NOISE_SIZE; i++) {
        model->noise[i] = (uint8_t)draw(model, 256);
    }
    model->path = scratch_make();
    assert_true(disk_open_directory(&model->directory, model->path, false, &model->error));
    model->tree = tree_open(&model->directory, TREE_CREATE, &(Checkpoint){0}, &model->error);
    assert_no_error(&model->error);
    *state = model;
    return 0;
}

static int tear_down(void **state) {
    Model *model = *state;
    tree_end(model->txn);
    tree_close(model->tree);
    disk_close(&model->directory);
    scratch_remove(model->path);
    g_rand_free(model->random);
    g_free(model);
    return 0;
}

#define MODEL_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        MODEL_TEST(random_work_agrees_with_a_model),
        MODEL_TEST(writes_in_key_order_fill_their_pages),
        MODEL_TEST(flushes_in_key_order_fill_their_pages),
        MODEL_TEST(writes_at_random_leave_pages_fairly_full),
        MODEL_TEST(no_write_hides_a_block_with_a_bad_byte),
        MODEL_TEST(no_write_hides_a_lost_block),
        MODEL_TEST(no_write_hides_a_block_that_its_leaf_has_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
