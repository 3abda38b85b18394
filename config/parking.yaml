# The nodes and `geoseg replay --config` read this same file. The values are the defaults.
/**:
  ros__parameters:
    model: parking          # a model file, or the name of a shipped model
    threads: 1              # of the segmentation
    slot_log: ""            # a file to which parking_node appends each finished slot

    # The optical frame's pose in base_frame. Leave it out to read it from /tf_static or /tf.
    # camera_position: [2.0, -1.0, 1.0]                     # x, y, z in metres
    # camera_angles: [-90.0, 20.0, 0.0]                     # yaw, pitch, roll: to the right, 20 degrees down
    # camera_orientation: [0.0, 0.8192, -0.5736, 0.0]       # or the same as x, y, z, w
    time_offset: 0.0        # seconds to add to a picture's stamp; `geoseg calibrate` finds it and the mount
    camera_watch: true      # follow a wrong mount or time offset, and take no evidence from a faulty camera
    base_frame: base_link   # its origin is on the ground, or above a base_footprint
    camera_frame: auto      # raw if the CameraInfo's R turns the mount, rectified if it does not
    image_kind: auto        # raw or rectified, where a bag's topic name says the wrong one

    # For a raw camera:
    calibration: ""         # a calibration file, in place of its CameraInfo
    mask: ""                # a picture of the raw view that is black where our own vehicle shows

    depth_source: auto      # auto, topic, motion or none
    max_stamp_offset: 0.015 # seconds between an image and its depth
    bit_depth: 16           # the bits in use in a 16-bit image

    side: auto              # auto, left or right
    vehicle_width: 1.9      # ours; the distances below start at its flank
    section_width: 0.2
    bay_angle: 0.0          # 0 finds parallel parking and perpendicular bays by itself; else 30 to 150

    # These may change while parking_node runs:
    clearance: 2.0          # a free section has at least this much road
    lane_reach: 8.0         # wider road is a space only next to a parked vehicle
    reach: 7.5              # a vehicle or a space must begin within this
    space_length: 6.0
    bay_width: 2.5
    count_unconfirmed: false  # also count empty kerb with no sign that anyone parks there
