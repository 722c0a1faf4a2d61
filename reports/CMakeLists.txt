
lockstep_library(lockstep_reports DEPS lockstep_program nlohmann_json::nlohmann_json
                                       ${PUGIXML_LIBRARY})
lockstep_embed(lockstep_reports StyleFiles report.css)
