// What `dlc info` shows of each call of an instance.

#ifndef DLC_LIB_FRONTEND_LANG_LOWERING_LAYERTABLE_H
#define DLC_LIB_FRONTEND_LANG_LOWERING_LAYERTABLE_H

#include "Object.h"
#include "dlc/Frontend/Lang/Import.h"

namespace dlc::lang {

class LayerTable {
public:
  /// Adds a row for what is built while it lasts, if there is a table.
  class Entry {
  public:
    Entry(LayerTable *table, graph::GraphBuilder &b, StringRef name,
          StringRef kind, const Object &owner);
    Entry(LayerTable *table, graph::GraphBuilder &b, Scope &instance)
        : Entry(table, b, instance.name, instance.model, &instance) {}
    ~Entry();
    Object finish(Object result);

  private:
    LayerTable *table;
    size_t row = 0;
    Operation *marker = nullptr;
  };

  size_t size() const { return rows.size(); }
  void truncate(size_t size) { rows.resize(size); }

  std::vector<LayerInfo> rows;

private:
  int depth = 0;
};

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_LOWERING_LAYERTABLE_H
