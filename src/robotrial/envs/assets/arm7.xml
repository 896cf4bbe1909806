<!-- A 7-joint arm with a parallel-jaw gripper, based at the origin. Needs table.xml.
     At zero it points straight up. Odd joints twist about a link and even joints bend. -->
<mujoco>
  <default>
    <default class="arm">
      <!-- Armature is the rotor inertia seen through the gearbox. -->
      <joint armature="0.1" damping="1"/>
      <geom material="shell" solref="0.005 1"/>
      <default class="twist">
        <joint axis="0 0 1" range="-2.9 2.9"/>
      </default>
      <default class="bend">
        <joint axis="0 1 0"/>
      </default>
      <default class="hub">
        <geom type="cylinder" zaxis="0 1 0" material="accent" contype="0" conaffinity="0"/>
      </default>
      <default class="finger">
        <joint type="slide" range="0 0.04" armature="0.5" damping="20" solreflimit="0.005 1"/>
        <!-- Priority makes the pad's friction and stiffness govern whatever it touches. -->
        <geom type="box" size="0.005 0.011 0.034" mass="0.05" material="steel"
              friction="1" solimp="0.95 0.99 0.001" priority="1"/>
      </default>
    </default>
    <default class="large_servo">
      <position kp="1600" kv="75" forcerange="-87 87"/>
    </default>
    <default class="small_servo">
      <position kp="200" kv="9" forcerange="-12 12"/>
    </default>
  </default>

  <asset>
    <material name="shell" rgba="0.93 0.93 0.92 1"/>
    <material name="accent" rgba="0.13 0.42 0.70 1"/>
  </asset>

  <worldbody>
    <body name="base" childclass="arm">
      <geom class="trim" type="cylinder" fromto="0 0 0 0 0 0.03" size="0.1" material="steel"/>
      <geom name="column" type="capsule" fromto="0 0 0.03 0 0 0.24" size="0.06"/>
      <body name="link1" pos="0 0 0.3" gravcomp="1">
        <joint name="joint1" class="twist"/>
        <geom class="hub" size="0.062 0.066" mass="3"/>
        <body name="link2" gravcomp="1">
          <joint name="joint2" class="bend" range="-2 2"/>
          <inertial pos="0 0 0.05" mass="1.5" diaginertia="0.004 0.004 0.002"/>
          <body name="link3" gravcomp="1">
            <joint name="joint3" class="twist"/>
            <geom name="upper_arm" type="capsule" fromto="0 0 0.04 0 0 0.35" size="0.048" mass="2"/>
            <body name="link4" pos="0 0 0.36" gravcomp="1">
              <joint name="joint4" class="bend" range="-2.5 2.5"/>
              <geom class="hub" size="0.053 0.056" mass="1.5"/>
              <body name="link5" gravcomp="1">
                <joint name="joint5" class="twist"/>
                <geom name="forearm" type="capsule" fromto="0 0 0.03 0 0 0.33" size="0.04"
                      mass="1.2"/>
                <body name="link6" pos="0 0 0.34" gravcomp="1">
                  <joint name="joint6" class="bend" range="-2 2"/>
                  <geom class="hub" size="0.043 0.046" mass="0.6"/>
                  <body name="hand" gravcomp="1">
                    <joint name="joint7" class="twist"/>
                    <geom name="wrist" type="capsule" fromto="0 0 0.03 0 0 0.09" size="0.031"
                          mass="0.3"/>
                    <geom name="palm" type="box" pos="0 0 0.125" size="0.056 0.024 0.022" mass="0.4"
                          solimp="0.95 0.99 0.001" priority="1"/>
                    <site name="tool" pos="0 0 0.195" size="0.004" group="3"/>
                    <body name="finger_a" pos="0.005 0 0.181" gravcomp="1" childclass="finger">
                      <joint name="finger_a" axis="1 0 0"/>
                      <geom name="finger_a"/>
                    </body>
                    <body name="finger_b" pos="-0.005 0 0.181" gravcomp="1" childclass="finger">
                      <joint name="finger_b" axis="-1 0 0"/>
                      <geom name="finger_b"/>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <!-- Shapes that meet at a joint overlap by design. The rest of the arm collides with itself. -->
  <contact>
    <exclude body1="base" body2="link3"/>
    <exclude body1="link3" body2="link5"/>
    <exclude body1="link5" body2="hand"/>
    <exclude body1="finger_a" body2="finger_b"/>
  </contact>

  <equality>
    <joint name="jaw_gearing" joint1="finger_a" joint2="finger_b" solref="0.005 1"
           solimp="0.99 0.999 0.001"/>
  </equality>

  <actuator>
    <position name="joint1" joint="joint1" class="large_servo"/>
    <position name="joint2" joint="joint2" class="large_servo"/>
    <position name="joint3" joint="joint3" class="large_servo"/>
    <position name="joint4" joint="joint4" class="large_servo"/>
    <position name="joint5" joint="joint5" class="small_servo"/>
    <position name="joint6" joint="joint6" class="small_servo"/>
    <position name="joint7" joint="joint7" class="small_servo"/>
    <position name="jaw" joint="finger_a" kp="4000" kv="100" forcerange="-40 40"/>
  </actuator>
</mujoco>
