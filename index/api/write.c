#include "index/api/write.h"

bool write_transaction(Caller *caller, WriteOptions options, TxnBody *body, void *context) {
    if (options.dry_run) {
        return store_dry_run(caller, options.growth, body, context);
    }
    if (options.is_bulk) {
        return store_write_bulk_to(caller, options.table, body, context);
    }
    return store_write(caller, options.growth, body, context);
}
